"""The database: results, rounds, and a memo of work that need not be repeated."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .blobs import Blobs
from .results import Results
from .rounds import Rounds
from .rows import is_sealed, put_row


class Store:
    """For one thread only. Nothing lasts until `commit`, so a killed run leaves the last consistent state."""

    def __init__(self, connection: sqlite3.Connection, blobs: Blobs, repairs: str | None) -> None:
        self._db = connection
        self.blobs, self.repairs = blobs, repairs
        self.results = Results(connection, blobs)
        self.rounds = Rounds(connection, self.results)

    def commit(self) -> None:
        self._db.commit()

    @contextmanager
    def at_one_moment(self) -> Iterator[None]:
        """For a reader beside a run, whose commits wait meanwhile."""
        self._db.execute("SAVEPOINT reading")
        yield
        self._db.execute("RELEASE reading")

    def shrink(self) -> None:
        self.commit()
        self._db.execute("VACUUM")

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
