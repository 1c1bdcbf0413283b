"""Reading a defense's result.csv."""

import csv
import re
from contextlib import suppress
from itertools import pairwise

from .. import tables

LABEL_BOUND = 2**62  # any integer is an answer; beyond this they are all stored as the same wrong one
WRAPPED = re.compile(r"(?:tensor|array|np\.u?int\d+)?\(?\[?\s*([^\s\[\](),]{1,500})\s*\]?\)?")
SUFFIX = re.compile(r"\.(png|jpe?g)$")


def read_answers(content: bytes, names: list[str], *, finished: bool) -> dict[int, int]:
    """Labels by position in `names`. As in 2017, rows that make no sense are skipped and the last of a name wins."""
    text = content.decode("utf-8-sig", errors="replace")
    if not finished:  # a writer that was cut off may have left "1" of the label "17"
        text = text[: text.rfind("\n") + 1]
    positions = {_bare(name): position for position, name in enumerate(names)}

    def answer(cells: list[str]) -> tuple[int, int] | None:
        # pandas writes a column of row numbers first, unless it is told not to.
        for name, label in pairwise(cells[:3]):
            if _bare(name) in positions and (match := WRAPPED.fullmatch(label)):
                number = tables.integer(match[1])
                return None if number is None else (positions[_bare(name)], max(-LABEL_BOUND, min(LABEL_BOUND, number)))
        return None

    # A label holds no line break, so each line is read alone and a stray quote spoils only its own.
    answers = {}
    for line in text.splitlines():
        for separator in filter(line.__contains__, tables.SEPARATORS):
            with suppress(csv.Error):
                if found := next((answer(cells) for _, cells in tables.rows(line, separator)), None):
                    answers[found[0]] = found[1]
                    break
    return answers


def _bare(name: str) -> str:
    return SUFFIX.sub("", name.lower().rpartition("/")[2])
