"""Reading a defense's result.csv."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from ..common import tables

LABEL_BOUND = 2**62  # any integer is an answer; beyond this they are all stored as the same wrong one
ROWS_PER_IMAGE, SPARE_ROWS = 100, 1000
LINE_ENDS = re.compile(r"\r\n?")
ROW = re.compile(r"^[^\w\n]*+\w.*", re.MULTILINE)
USUAL_ROW = re.compile(r"(\d+\.png,)([0-9]{1,9})")
# A number as Python prints the arrays and scalars of NumPy, torch, JAX and TensorFlow. A separator may have cut it.
WRAPPED = re.compile(r"""(?:[A-Za-z][\w.]{0,20}\()?[(\['" ]{0,6}([-+\d.eE]{1,500})[)\]'" ]{0,6}(?:, *\w+=.*)?""")
NAME = re.compile(r"""(?:.*[/\\'"(\[])?(\d+)(?:\.png|\.jpe?g)?[)\]'"]{0,3}""", re.IGNORECASE)
LABEL_HEADING = re.compile(r"(pred(icted)?)?_?(label|class)?_?(id|idx|index)?|prediction", re.IGNORECASE)
MOST_CELL = 1000


@dataclass
class Answers:
    labels: dict[int, int] = field(default_factory=dict)  # by position among the names
    faults: dict[int, str] = field(default_factory=dict)  # what stood there instead of a label
    fault: str = ""  # of the file as a whole


def read_answers(content: bytes, names: list[str], *, finished: bool) -> Answers:
    """As in 2017, rows that make no sense are skipped and the last of a name wins."""
    text = LINE_ENDS.sub("\n", content.decode("utf-8-sig", errors="replace"))
    if not finished:  # a writer that was cut off may have left "1" of the label "17"
        text = text[: text.rfind("\n") + 1]
    positions = {name.removesuffix(".png"): position for position, name in enumerate(names)}
    answers, most = Answers(), SPARE_ROWS + ROWS_PER_IMAGE * len(names)
    answers.fault = "it is not UTF-8 text" if b"\0" in content[:100] else "" if text.strip() else "it is empty"

    def position_of(cell: str) -> int | None:
        return positions.get(match[1]) if (match := NAME.fullmatch(cell[-MOST_CELL:])) else None

    written: dict[int, str] = {}
    headed: dict[tuple[str, int], int] = {}  # by separator and width, the column that a header calls the label
    plain = {f"{name},": position for position, name in enumerate(names)}
    for count, row in enumerate(ROW.finditer(text)):
        if count == most:
            answers.fault = f"only the first {most:,} rows are read"
            break
        if not headed and (usual := USUAL_ROW.fullmatch(row[0])) and usual[1] in plain:  # a short cut
            answers.labels[plain[usual[1]]], written[plain[usual[1]]] = int(usual[2]), usual[2]
            continue
        for separator, cells in _readings(row[0]):
            # pandas writes a column of row numbers first, unless it is told not to.
            found = ((at, position) for at, cell in enumerate(cells[:3]) if (position := position_of(cell)) is not None)
            at, position = next(found, (None, 0))
            if at is None:
                columns = [] if answers.labels else [at for at, cell in enumerate(cells[:20]) if _is_heading(cell)]
                if len(columns) == 1:
                    headed[separator, len(cells)] = columns[0]
                continue
            column = headed.get((separator, len(cells)), at)
            if column == at:
                column = 1 - at if len(cells) == 2 else at + 1
            if column < len(cells) and (label := _label(cells[column])) is not None:
                answers.labels[position], written[position] = label, cells[column]
                break
            answers.faults.setdefault(position, row[0][:80])
    unclear = tables.doubtful(written.values())
    for position in (position for position, cell in written.items() if cell in unclear):
        del answers.labels[position]
        answers.faults[position] = written[position]
    return answers


def _readings(line: str) -> Iterator[tuple[str, list[str]]]:
    """Its cells under each separator. A label holds no line break, so a stray quote spoils only its own line."""
    for separator in filter(line.__contains__, tables.SEPARATORS):
        with suppress(csv.Error):
            yield from ((separator, cells) for _, cells in tables.rows(line, separator) if len(cells) > 1)


def _is_heading(cell: str) -> bool:
    return bool(re.search("pred|label|class", cell, re.IGNORECASE) and LABEL_HEADING.fullmatch(cell.replace(" ", "_")))


def _label(cell: str) -> int | None:
    number = tables.integer(match[1]) if (match := WRAPPED.fullmatch(cell[:MOST_CELL])) else None
    return None if number is None else max(-LABEL_BOUND, min(LABEL_BOUND, number))
