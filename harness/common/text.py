"""Keeping entrants' text as text, wherever it is shown."""

import math
import re

from .hashing import digest

DATE = "%Y-%m-%d %H:%M %Z"
# Where the list separator is a semicolon, a spreadsheet starts a new cell after each one.
FORMULA_START = re.compile(r'(^|;)(?=[\s"]*[-=+@\uff0d\uff1d\uff0b\uff20])')


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, which could otherwise rewrite a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in text)


def spreadsheet_cell(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    return FORMULA_START.sub(r"\1'", printable(value))


def percent(rate: float) -> str:
    """Halves go up, as on the report's pages. The nudge is for those that a float holds as a little less."""
    return f"{math.floor(1000 * rate + 0.5 + 1e-9) / 10:.1f}%"


def folder_name(name: str) -> str:
    """One that is safe as a part of a path, and differs for different names."""
    plain = re.sub(r"[^\w-]", "_", name)[:60]
    return plain if plain == name else f"{plain}-{digest(name)[:8]}"
