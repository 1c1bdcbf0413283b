"""Files that name the classes, and finding a class by its name."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from ..common import tables
from ..common.errors import ArenaError
from .label_tables import read_records, read_text
from .problems import Kind, Problems

NAME_COLUMNS = ("categoryid", "categoryname")
NUMBERED = re.compile(r"""["']?(\d{1,9}(?:\.0+)?)["']?\s*[,;:|\t]\s*(.+?),?""")
HEADING = re.compile(r"(class|category|label)?[ _-]?names?|classes|categories|labels|class|category|label", re.I)
PADDING = ' \t,;"'  # a spreadsheet's, of a single column

UNNUMBERED = Kind("name", "without a number, which the others have", "Number them, or take them out.")
RENAMED = Kind("second name", "for a class", "Keep one name for each number.")
ILLEGIBLE = Kind("name", "in another encoding", "Save the file as UTF-8 text.")


def labels_by_name(names: Iterable[str], classes: dict[int, str]) -> dict[str, int]:
    """For the names that exactly one class has. Another spelling counts too, unless two names share it."""
    names, labels = list(dict.fromkeys(names)), dict[str, int]()
    for spell in (plain_name, str):
        asked, held = Counter(map(spell, names)), Counter(map(spell, classes.values()))
        known = {key: label for label, name in classes.items() if held[key := spell(name)] == 1 == asked[key]}
        labels |= {name: known[spell(name)] for name in names if spell(name) in known}
    return labels


def plain_name(name: str) -> str:
    """Without what making a folder of it changes."""
    return re.sub(r"[\s_/-]+", " ", unicodedata.normalize("NFC", name).casefold()).strip()


def read_numbered_names(path: Path) -> dict[int, str] | None:
    records, problems = read_records(path, NAME_COLUMNS) or [], Problems(path)
    rows = [(record.place, record.number("CategoryId", problems), record.text("CategoryName")) for record in records]
    problems.check()
    return _by_number(rows, problems) or None


def read_class_names(path: Path) -> dict[int, str] | list[str]:
    """A CSV with CategoryId and CategoryName, or one name to a line, with or without its number before it."""
    if names := read_numbered_names(path):
        return names
    text, problems = read_text(path), Problems(path)
    if path.suffix.lower() == ".json":
        return _in_order([(path.name, name) for name in _from_json(path, text)], problems)
    lines = [(f"{path.name}, line {number}", line.strip(PADDING)) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(place, line) for place, line in lines if line and not line.startswith("# ")]
    numbered = [(place, match) for place, line in lines if (match := NUMBERED.fullmatch(line))]
    if len(numbered) > max(1, len(lines) / 2):  # so the others are a title or a header
        for place, line in lines[[place for place, _ in lines].index(numbered[0][0]) :]:
            if not NUMBERED.fullmatch(line):
                problems.add(UNNUMBERED, f"{place}: {line!r:.80} has no number")
        rows = [(place, tables.integer(match[1]) or 0, match[2].strip(PADDING + "'")) for place, match in numbered]
        return _by_number(rows, problems)
    lines = lines[1:] if lines and HEADING.fullmatch(lines[0][1]) else lines
    if len(lines) < 2:
        raise ArenaError(f"{path} must have one class name to a line, but has {len(lines)} such lines")
    return _in_order(lines, problems)


def _from_json(path: Path, text: str) -> list[str]:
    try:
        names = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ArenaError(f"{path}: {error}") from error
    if not isinstance(names, list) or not names or not all(isinstance(name, str) for name in names):
        raise ArenaError(f'{path} must be a list of names, as ["cat", "dog"]')
    return [name.encode(errors="replace").decode() for name in names]


def _in_order(lines: list[tuple[str, str]], problems: Problems) -> list[str]:
    return list(_by_number([(place, number, name) for number, (place, name) in enumerate(lines)], problems).values())


def _by_number(rows: list[tuple[str, int, str]], problems: Problems) -> dict[int, str]:
    names: dict[int, str] = {}
    for place, number, name in rows:
        if "\ufffd" in name:
            problems.add(ILLEGIBLE, f"{place}: {name!r:.80} is not UTF-8")
        if names.setdefault(number, name) != name:
            problems.add(RENAMED, f"{place}: class {number} is called {names[number]!r} already")
    problems.check()
    return names
