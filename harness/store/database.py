"""The database: results by content key, the latest round, and a memo of work that need not be repeated."""

import json
import sqlite3
from collections.abc import Iterable
from typing import Any

import numpy as np

from .blobs import Blobs
from .records import Play, Result, Round
from .schema import RESULT_COLUMNS, is_sealed, put_row

ARRAYS = {"sources": "<i4", "labels": "<i8", "distances": "u1"}


class Store:
    """For one thread only. Nothing lasts until `commit`, so a killed run leaves the last consistent state."""

    def __init__(self, connection: sqlite3.Connection, blobs: Blobs, repairs: str | None) -> None:
        self._db = connection
        self.blobs, self.repairs = blobs, repairs

    def commit(self) -> None:
        self._db.commit()

    def holds(self, digests: Iterable[str]) -> bool:
        """Whether what was recalled of some files can be used. A reader needs only their digests."""
        return self.blobs.scratch is None or all(map(self.blobs.has, set(digests)))

    def recall(self, subject: str, signature: str) -> Any:
        query = f"SELECT value FROM memo WHERE subject = ? AND signature = ? AND {is_sealed('memo')}"
        rows = self._db.execute(query, (ascii(subject), signature)).fetchall()
        return json.loads(rows[0][0]) if rows else None

    def remember(self, subject: str, signature: str, value: object) -> None:
        if self.blobs.scratch is not None:
            put_row(self._db, "memo", ascii(subject), signature, json.dumps(value))

    def cached(self, key: str) -> Result | None:
        """A result that spares us the job. Our own errors are recorded so that they show, but spare nothing."""
        rows = self._db.execute(f"SELECT {RESULT_COLUMNS} FROM results WHERE key = ?", (key,)).fetchall()
        result = _result(*rows[0]) if rows else None
        if result is None or result.verdict == "harness_error" or (result.pack and not self.blobs.has(result.pack)):
            return None
        return result

    def publish(self, key: str, result: Result) -> None:
        head = (key, result.verdict, result.detail, float(result.seconds), json.dumps(result.limits))
        arrays = [getattr(result, name).astype(kind).tobytes() for name, kind in ARRAYS.items()]
        put_row(self._db, "results", *head, result.log, result.pack, result.clipped, result.resized, *arrays)

    def forget_results_of(self, entries: Iterable[str]) -> None:
        """Those of the latest round."""
        query = "DELETE FROM results WHERE key IN (SELECT key FROM plays WHERE entry = ?)"
        self._db.executemany(query, ((entry,) for entry in entries))

    def forget_unplayed_results(self) -> int:
        count = self._db.execute("DELETE FROM results WHERE key NOT IN (SELECT key FROM plays)").rowcount
        self.commit()
        self._db.execute("VACUUM")
        return count

    def begin_round(self, record: Round) -> None:
        self._db.execute("DELETE FROM plays")
        self._db.execute("DELETE FROM round")
        put_row(self._db, "round", record.model_dump_json())

    def add_play(self, entry: str, opponent: str, part: int, key: str) -> None:
        self._db.execute("INSERT INTO plays VALUES (?, ?, ?, ?)", (entry, opponent, part, key))

    def latest_round(self) -> tuple[Round | None, list[Play]]:
        """Both from one moment, even while a run goes on."""
        self._db.execute("SAVEPOINT reading")
        records = self._db.execute(f"SELECT {is_sealed('round')}, record FROM round").fetchall()
        columns = f"{is_sealed('results')}, entry, opponent, part, {RESULT_COLUMNS}"
        rows = self._db.execute(f"SELECT {columns} FROM plays JOIN results USING (key) ORDER BY 2, 3, 4").fetchall()
        self._db.execute("RELEASE reading")
        if not all(row[0] for row in (*records, *rows)):
            raise sqlite3.DatabaseError("a row has changed")
        plays = [Play(entry, opponent, part, _result(*rest)) for _, entry, opponent, part, *rest in rows]
        return Round.model_validate_json(records[0][1]) if records else None, plays


def _result(*row: Any) -> Result:
    verdict, detail, seconds, limits, log, pack, clipped, resized, *packed = row
    arrays = map(np.frombuffer, packed, ARRAYS.values())
    return Result(verdict, detail, seconds, json.loads(limits), log, pack, clipped, resized, *arrays)
