"""Reading CSV files the way that people and libraries write them."""

import csv
import io
import re
from collections.abc import Callable, Collection, Iterator
from decimal import Decimal

SEPARATORS = (",", ";", "\t", "|", " ")
NUMBER = re.compile(r"[+-]?\d{1,400}(?:\.\d{0,40})?(?:[eE][+-]?\d{1,2})?")
THOUSANDS = re.compile(r"[1-9]\d{0,2}\.000")

Row = tuple[int, list[str]]  # line number, cells


def rows(text: str, separator: str) -> Iterator[Row]:
    """The rows that hold anything, with their cells trimmed."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            yield reader.line_num, cells


def find_separator(text: str, recognise: Callable[[list[str]], bool]) -> str | None:
    """The first separator under which an early row is one that the caller recognises."""
    for separator in SEPARATORS:
        if any(recognise(cells) for _, cells in rows(text[:65_536], separator)):
            return separator
    return None


def integer(cell: str) -> int | None:
    """The whole number in a cell, also when it is written `5.0` or `5e+00`."""
    if not NUMBER.fullmatch(cell):
        return None
    number = Decimal(cell)
    return int(number) if number == int(number) else None


def doubtful(cells: Collection[str]) -> set[str]:
    """`1.000` is one among `7.000`s, but among `7`s it may be a thousand."""
    dotted = {cell for cell in cells if cell.endswith(".000") and THOUSANDS.fullmatch(cell)}
    return dotted if dotted and not all(cell.endswith(".000") for cell in cells if cell) else set()
