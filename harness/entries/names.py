"""Finding what the user means by a name."""

import difflib
from collections.abc import Iterable

from ..common.errors import ArenaError
from ..common.files import some_of
from .discovery import without_suffix
from .roster import is_meant


def look_up(wanted: str, names: Iterable[str], what: str) -> str:
    """An archive's suffix, an image's, or a trailing slash may be on or off."""
    names = list(names)
    for spelling in (wanted, wanted.rstrip("/"), wanted.removesuffix(".png")):
        if spelling in names:
            return spelling
    if len(archives := [name for name in names if without_suffix(name) == wanted]) == 1:
        return archives[0]
    raise _unknown(wanted, names, what)


def look_up_all(wanted: Iterable[str], names: Iterable[str], what: str) -> set[str]:
    """Each may also be a team or a pattern, and must mean something."""
    names, chosen = list(names), set()
    for one in wanted:
        if not (meant := {name for name in names if is_meant(one, name)}):
            raise _unknown(one, names, what)
        chosen |= meant
    return chosen


def _unknown(wanted: str, names: list[str], what: str) -> ArenaError:
    close = difflib.get_close_matches(wanted, names, cutoff=0.4) or names
    return ArenaError(f"there is no {what} {wanted!r}" + (f"; try {some_of(close, 5)}" if close else ""))
