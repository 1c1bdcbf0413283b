"""The CSV files of a dataset: the label table and the class names."""

import csv
import re
from dataclasses import dataclass
from pathlib import Path

from .. import tables
from ..errors import ArenaError

LABEL_COLUMNS = ("imageid", "truelabel")
NAME_COLUMNS = ("categoryid", "categoryname")


@dataclass(frozen=True)
class Record:
    """A row, by column name."""

    place: str
    cells: dict[str, str]

    def text(self, column: str) -> str:
        return self.cells.get(column.lower(), "")

    def number(self, column: str) -> int:
        number = tables.integer(self.text(column))
        if number is None or abs(number) >= 2**31:
            raise ArenaError(f"{self.place}: {column} must be a whole number, not {self.text(column)!r}")
        return number


def read_records(path: Path, required: tuple[str, ...]) -> list[Record] | None:
    """The rows below the header that has the `required` columns, or None if the file has no such header."""

    def is_header(cells: list[str]) -> bool:
        return set(required) <= set(map(_column_name, cells))

    text = _read_text(path)
    try:
        separator = tables.find_separator(text, is_header)
        if separator is None:
            return None
        rows = tables.rows(text, separator)
        header = next([_column_name(cell) for cell in cells] for _, cells in rows if is_header(cells))
        for column in (*required, "targetclass"):
            if header.count(column) > 1:
                raise ArenaError(f"{path}: the header has the column {column} twice")
        return [
            Record(f"{path}, line {line}", dict(zip(header, cells, strict=False)))
            for line, cells in rows
            if not is_header(cells)  # files that were joined repeat it
        ]
    except csv.Error as error:
        raise ArenaError(f"{path}: {error}") from error


def read_numbered_names(path: Path) -> dict[int, str] | None:
    records = read_records(path, NAME_COLUMNS)
    return {record.number("CategoryId"): record.text("CategoryName") for record in records} if records else None


def read_class_names(path: Path) -> dict[int, str] | list[str]:
    """A CSV with CategoryId and CategoryName, or one name to a line."""
    return read_numbered_names(path) or [line.strip() for line in _read_text(path).splitlines() if line.strip()]


def _read_text(path: Path) -> str:
    # Columns that we don't use, such as photographers' names, often hold stray bytes.
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise ArenaError(f"{path}: save it as UTF-8 text")
    return text


def _column_name(cell: str) -> str:
    return re.sub(r"[\s_-]", "", cell).lower()
