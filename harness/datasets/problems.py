"""Telling of all that is wrong with a dataset at once, so that it is mended in one go."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from ..common.errors import ArenaError
from ..common.files import some_of
from ..common.hashing import digest
from ..common.text import printable

MOST_SHOWN = 30


class Kind(NamedTuple):
    """Reads as "3 <noun>s <trouble>"."""

    noun: str
    trouble: str
    remedy: str


class Problems:
    def __init__(self, where: object) -> None:
        self.where = where
        self._lines: dict[Kind, list[str]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._lines)

    def add(self, kind: Kind, *lines: str) -> None:
        if lines:
            self._lines[kind] += lines

    def check(self, afterword: str = "") -> None:
        if self:
            raise self.error(afterword)

    def error(self, afterword: str = "") -> ArenaError:
        sections = (self._section(kind, list(map(printable, lines))) for kind, lines in self._lines.items())
        return ArenaError("\n".join(filter(None, [*sections, afterword])))

    def _section(self, kind: Kind, lines: list[str]) -> str:
        shown = lines[:MOST_SHOWN]
        if len(lines) > MOST_SHOWN:
            shown.append(f"and {len(lines) - MOST_SHOWN:,} more{_written_out(lines)}")
        heading = f"{self.where} has {counted(len(lines), kind.noun)} {kind.trouble}:"
        return "\n".join([heading, *(f"  {line}" for line in shown), kind.remedy])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"


def remark(names: Collection[str], noun: str, text: str) -> list[str]:
    """A note for what needs no mending, if there is any. `text` has a place for the count."""
    return [f"{text.format(counted(len(names), noun))}: {some_of(map(printable, names), 5)}."] if names else []


def _written_out(lines: list[str]) -> str:
    """Into a private file, since names can give labels away. One list has one name, so that tries don't pile up."""
    path = Path(tempfile.gettempdir(), f"advarena-problems-{digest(os.getuid(), lines)[:16]}.txt")
    try:
        with suppress(FileExistsError), open(path, "xb", opener=partial(os.open, mode=0o600)) as file:
            file.writelines(f"{line}\n".encode() for line in lines)
    except OSError:
        return ""
    return f"; {path} lists them all"
