"""The results of jobs. One never changes once it is written, so any number of rounds can share it."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from .blobs import Blobs
from .records import Result
from .rows import get_rows, put_row

ARRAYS = {"sources": "<i4", "labels": "<i8", "distances": "<f4"}
AMONG = "IN (SELECT value FROM json_each(?))"


class Results:
    def __init__(self, connection: sqlite3.Connection, blobs: Blobs) -> None:
        self._db, self._blobs = connection, blobs

    def add(self, key: str, conditions: str, result: Result) -> Result:
        """Our own errors are recorded so that they show, but spare no later job."""
        row = self._next_row()
        head = (result.verdict, result.detail, float(result.seconds), float(result.seconds_allowed))
        files = (json.dumps(result.limits), result.log, result.pack, result.clipped, result.resized)
        arrays = [getattr(result, name).astype(kind).tobytes() for name, kind in ARRAYS.items()]
        put_row(self._db, "results", row, *head, *files, *arrays)
        if result.verdict != "harness_error":
            put_row(self._db, "cache", key, row, conditions)
        return replace(result, row=row)

    def cached(self, key: str) -> tuple[Result, str] | None:
        """The latest result of the job with this key, and the conditions that it was added with."""
        for _, row, conditions in get_rows(self._db, "cache", "key = ?", key):
            for result in map(_result, get_rows(self._db, "results", "id = ?", row)):
                if not result.pack or self._blobs.has(result.pack):
                    return result, conditions
        return None

    def read(self, rows: Iterable[int]) -> dict[int, Result]:
        return {row[0]: _result(row) for row in get_rows(self._db, "results", f"id {AMONG}", _listed(rows))}

    def uncache(self, rows: Iterable[int]) -> None:
        """Their jobs will run again. The rounds that had them keep them."""
        self._db.execute(f"DELETE FROM cache WHERE result {AMONG}", (_listed(rows),))

    def keep_only(self, rows: Iterable[int]) -> int:
        """Returns how many went."""
        kept = (_listed(rows),)
        self._db.execute(f"DELETE FROM cache WHERE result NOT {AMONG}", kept)
        return self._db.execute(f"DELETE FROM results WHERE id NOT {AMONG}", kept).rowcount

    def files(self) -> set[str]:
        return {name for row in self._db.execute("SELECT log, pack FROM results") for name in row if name}

    def _next_row(self) -> int:
        """Never one that is still pointed at, though damage may have taken the result itself."""
        highest = "SELECT (SELECT max(id) FROM results), (SELECT max(last_result) FROM rounds)"
        last: int = max(row or 0 for row in self._db.execute(highest).fetchone())
        return last + 1


def _listed(rows: Iterable[int]) -> str:
    return json.dumps(sorted(set(rows)))


def _result(values: tuple[Any, ...]) -> Result:
    row, verdict, detail, seconds, allowed, limits, log, pack, clipped, resized, *packed = values
    sources, labels, distances = map(np.frombuffer, packed, ARRAYS.values(), strict=True)
    limits = _limits(limits)
    return Result(
        verdict, detail, seconds, allowed, limits, log, pack, clipped, resized, sources, labels, distances, row
    )


_limits = cache(json.loads)  # a round's thousands of results have a handful between them
