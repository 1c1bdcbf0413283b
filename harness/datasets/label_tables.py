"""The CSV files of a dataset, by the names of their columns."""

import csv
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ..common import tables
from ..common.errors import ArenaError
from .dataset import MAX_IMAGES
from .problems import Kind, Problems

LABEL_COLUMNS = ("imageid", "truelabel")
MAX_BYTES = 2**29

NO_NUMBER = Kind("cell", "without a whole number", "Write the number of the class in each.")
DOUBTFUL = Kind("number", "with two readings", "Write them without the point.")


@dataclass(frozen=True)
class Record:
    """A row, by column name."""

    place: str
    cells: dict[str, str]

    def text(self, column: str) -> str:
        return self.cells.get(column.lower(), "")

    def number(self, column: str, problems: Problems) -> int:
        number = tables.integer(self.text(column))
        if number is None or abs(number) >= 2**31:
            problems.add(NO_NUMBER, f"{self.place}: {column} must be a whole number, not {self.text(column)!r:.80}")
            return 0
        return number


def read_records(path: Path, required: tuple[str, ...]) -> list[Record] | None:
    """The rows below the header that has the `required` columns, or None if the file has no such header."""

    def is_header(cells: list[str]) -> bool:
        return set(required) <= set(map(_column_name, cells))

    text = read_text(path)
    try:
        separator = tables.find_separator(text, is_header)
        if separator is None:
            return None
        rows = tables.rows(text, separator)
        header = next([_column_name(cell) for cell in cells] for _, cells in rows if is_header(cells))
        for column in (*required, "targetclass"):
            if header.count(column) > 1:
                raise ArenaError(f"{path}: the header has the column {column} twice")
        used = {name: index for index, name in enumerate(header) if name in (*required, "targetclass")}
        records = [
            Record(f"{path.name}, line {line}", {name: cells[at] for name, at in used.items() if at < len(cells)})
            for line, cells in islice(rows, MAX_IMAGES + 1)
            if not is_header(cells)  # files that were joined repeat it
        ]
        if next(rows, None) or len(records) > MAX_IMAGES:
            raise ArenaError(f"{path} has more than {MAX_IMAGES:,} rows")
        problems = Problems(path)
        for column in sorted(used.keys() - {"imageid", "categoryname"}):
            if unclear := tables.doubtful([record.text(column) for record in records]):
                found = ((r.place, r.text(column)[:-4]) for r in records if r.text(column) in unclear)
                problems.add(DOUBTFUL, *(f"{place}: {n}.000 could be {n} or {n}000" for place, n in found))
        problems.check()
        return records
    except csv.Error as error:
        raise ArenaError(f"{path}: {error}") from error


def read_text(path: Path) -> str:
    if not path.is_file() or path.stat().st_size > MAX_BYTES:
        raise ArenaError(f"{path} is {'larger than 512M' if path.is_file() else 'missing'}")
    # Columns that we don't use, such as photographers' names, often hold stray bytes.
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise ArenaError(f"{path}: save it as UTF-8 text")
    return text


def _column_name(cell: str) -> str:
    return re.sub(r"[\s_-]", "", cell).lower()
