"""Rounds by name or number."""

from ..common.errors import ArenaError
from ..common.files import some_of
from ..store import Heading

MOST_LETTERS = 60


def check_name(name: str) -> None:
    if not name.strip() or name != name.strip() or not name.isprintable() or len(name) > MOST_LETTERS:
        raise ArenaError(f"a round's name is one line of 1 to {MOST_LETTERS} characters, with no space at its ends")
    if name.isdecimal():
        raise ArenaError(f"rounds are also found by their numbers, so {name} can't be a name; try round-{name}")


def find_round(wanted: str | int, headings: list[Heading]) -> Heading:
    for heading in headings:
        if str(wanted) in (heading.name, str(heading.number)):
            return heading
    known = some_of((heading.name or str(heading.number) for heading in reversed(headings)), 8)
    raise ArenaError(f"there is no round {wanted!r}" + (f"; try {known}" if known else ": none has been run here"))
