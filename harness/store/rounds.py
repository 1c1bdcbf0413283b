"""The rounds: any number that have finished and never change, and after them at most one that has not.

A finished round points at its results from one compressed list, so keeping it costs little beyond its new jobs.
"""

import hashlib
import sqlite3
from collections.abc import Collection, Iterable
from datetime import datetime
from typing import Any, NamedTuple

from .records import Heading, Place, Play, Round
from .results import Results
from .rows import get_rows, packed, put_row, unpacked


class _Row(NamedTuple):
    number: int
    name: str | None
    started: str
    finished: str | None
    last_result: int
    sources: str
    record: bytes
    plays: bytes | None  # until it has finished, they are in a table of their own
    places: bytes | None


class Rounds:
    def __init__(self, connection: sqlite3.Connection, results: Results) -> None:
        self._db, self._results = connection, results

    def headings(self) -> list[Heading]:
        """From the first to the latest."""
        return [_heading(row) for row in self._rows()]

    def record(self, number: int) -> Round:
        row = self._row(number)
        for _, sources in get_rows(self._db, "sources", "digest = ?", row.sources):
            return Round.model_validate(unpacked(row.record) | {"sources": unpacked(sources)})
        raise sqlite3.DatabaseError(f"the images of round {number} are not listed")

    def plays(self, number: int) -> list[Play]:
        """Without those whose results were lost to damage."""
        listed = self._listed(self._row(number))
        results = self._results.read(play[-1] for play in listed)
        return [
            Play(entry, step, other, part, results[row]) for entry, step, other, part, row in listed if row in results
        ]

    def result_rows(self, number: int, entries: Collection[str] | None = None) -> set[int]:
        return {play[-1] for play in self._listed(self._row(number)) if entries is None or play[0] in entries}

    def places(self, number: int) -> list[Place] | None:
        """None where none were noted."""
        places = self._row(number).places
        return None if places is None else [Place(*place) for place in unpacked(places)]

    def begin(self, record: Round, name: str | None) -> int:
        """It takes the place of any unfinished round. Returns its number."""
        self.discard_unfinished()
        number = 1 + max((row.number for row in self._rows()), default=0)
        sources = packed(record.sources.model_dump())
        put_row(self._db, "sources", digest := hashlib.sha256(sources).hexdigest(), sources)
        body = packed(record.model_dump(exclude={"sources"}))
        put_row(self._db, "rounds", *_Row(number, name, _now(), None, 0, digest, body, None, None))
        return number

    def add_play(self, play: Play) -> None:
        put_row(self._db, "plays", play.entry, play.step, play.opponent, play.part, play.result.row)

    def is_repeat(self, number: int, earlier: int) -> bool:
        """Whether two rounds have the same record and the very same results."""
        this, that = self._row(number), self._row(earlier)
        return self.record(number) == self.record(earlier) and self._listed(this) == self._listed(that)

    def finish(self, number: int, places: list[Place]) -> Heading:
        row = self._row(number)
        assert row.finished is None
        listed = self._listed(row)
        last = max((play[-1] for play in listed), default=0)
        row = row._replace(finished=_now(), last_result=last, plays=packed(listed), places=packed(places))
        put_row(self._db, "rounds", *row)
        self._db.execute("DELETE FROM plays")
        return _heading(row)

    def discard_unfinished(self) -> None:
        self._db.execute("DELETE FROM plays")
        self._db.execute("DELETE FROM rounds WHERE finished IS NULL")

    def discard(self, numbers: Iterable[int]) -> None:
        self._db.executemany("DELETE FROM rounds WHERE number = ?", ((number,) for number in numbers))
        self._db.execute("DELETE FROM sources WHERE digest NOT IN (SELECT sources FROM rounds)")

    def _rows(self) -> list[_Row]:
        return [_Row(*row) for row in get_rows(self._db, "rounds", "1 ORDER BY number")]

    def _row(self, number: int) -> _Row:
        return _Row(*get_rows(self._db, "rounds", "number = ?", number)[0])

    def _listed(self, row: _Row) -> list[list[Any]]:
        """Each play with its result's row, by entry and then by what it was run on."""
        listed = unpacked(row.plays) if row.plays else map(list, get_rows(self._db, "plays"))
        return sorted(listed, key=lambda play: (play[0], play[2] or play[1], play[3]))


def _heading(row: _Row) -> Heading:
    finished = datetime.fromisoformat(row.finished) if row.finished else None
    return Heading(row.number, row.name, datetime.fromisoformat(row.started), finished)


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")
