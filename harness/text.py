"""Keeping entrants' text as text, wherever it is shown."""

FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: str, keep: str = "") -> str:
    """Spell out control characters, which could otherwise rewrite a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char in keep else ascii(char)[1:-1] for char in text)


def spreadsheet_cell(value: object) -> object:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
