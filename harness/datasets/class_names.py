"""Files that name the classes."""

import json
import re
from pathlib import Path

from .. import tables
from ..errors import ArenaError
from .label_tables import read_records, read_text

NAME_COLUMNS = ("categoryid", "categoryname")
NUMBERED = re.compile(r"""["']?(\d{1,9}(?:\.0+)?)["']?\s*[,;:|\t]\s*(.+?),?""")
HEADING = re.compile(r"(class|category|label)?[ _-]?names?|classes|categories|labels|class|category|label", re.I)
PADDING = ' \t,;"'  # a spreadsheet's, of a single column


def read_numbered_names(path: Path) -> dict[int, str] | None:
    records = read_records(path, NAME_COLUMNS) or []
    return _by_number([(r.place, r.number("CategoryId"), r.text("CategoryName")) for r in records]) or None


def read_class_names(path: Path) -> dict[int, str] | list[str]:
    """A CSV with CategoryId and CategoryName, or one name to a line, with or without its number before it."""
    if names := read_numbered_names(path):
        return names
    text = read_text(path)
    if path.suffix.lower() == ".json":
        return _from_json(path, text)
    lines = [(f"{path}, line {number}", line.strip(PADDING)) for number, line in enumerate(text.splitlines(), 1)]
    lines = [(place, line) for place, line in lines if line and not line.startswith("# ")]
    numbered = [(place, match) for place, line in lines if (match := NUMBERED.fullmatch(line))]
    if len(numbered) > max(1, len(lines) / 2):  # so the others are a title or a header
        for place, line in lines[[place for place, _ in lines].index(numbered[0][0]) :]:
            if not NUMBERED.fullmatch(line):
                raise ArenaError(f"{place}: {line!r:.80} has no number, as the other names have")
        return _by_number([(place, tables.integer(m[1]) or 0, m[2].strip(PADDING + "'")) for place, m in numbered])
    lines = lines[1:] if lines and HEADING.fullmatch(lines[0][1]) else lines
    if len(lines) < 2:
        raise ArenaError(f"{path} must have one class name to a line, but has {len(lines)} such lines")
    return [_legible(place, line) for place, line in lines]


def _from_json(path: Path, text: str) -> list[str]:
    try:
        names = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ArenaError(f"{path}: {error}") from error
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ArenaError(f'{path} must be a list of names, as ["cat", "dog"]')
    return [_legible(str(path), name.encode(errors="replace").decode()) for name in names]


def _by_number(rows: list[tuple[str, int, str]]) -> dict[int, str]:
    names: dict[int, str] = {}
    for place, number, name in rows:
        if names.setdefault(number, _legible(place, name)) != name:
            raise ArenaError(f"{place}: class {number} is called {names[number]!r} already")
    return names


def _legible(place: str, name: str) -> str:
    if "\ufffd" in name:
        raise ArenaError(f"{place}: {name!r:.80} is not UTF-8; save the file as UTF-8 text")
    return name
