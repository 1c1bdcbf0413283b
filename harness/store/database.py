"""The database: results by content key, the latest round, and a memo of work that need not be repeated."""

import fcntl
import json
import shutil
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import ArenaError
from .blobs import Blobs
from .records import Play, Result, Round

FORMAT = 1

SCHEMA = f"""
BEGIN;
CREATE TABLE results (
    key TEXT PRIMARY KEY, verdict TEXT NOT NULL, detail TEXT NOT NULL, seconds REAL NOT NULL, limits TEXT NOT NULL,
    log TEXT, pack TEXT, clipped INTEGER NOT NULL, resized INTEGER NOT NULL, sources BLOB NOT NULL,
    labels BLOB NOT NULL, distances BLOB NOT NULL
);
CREATE TABLE round (record TEXT NOT NULL);
CREATE TABLE plays (entry TEXT, opponent TEXT, part INTEGER, key TEXT NOT NULL, PRIMARY KEY (entry, opponent, part));
CREATE TABLE memo (subject TEXT PRIMARY KEY, signature TEXT NOT NULL, value TEXT NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""
RESULT_COLUMNS = "verdict, detail, seconds, limits, log, pack, clipped, resized, sources, labels, distances"
ARRAYS = {"sources": "<i4", "labels": "<i8", "distances": "u1"}


class Store:
    """For one thread only. Nothing lasts until `commit`, so a killed run leaves the last consistent state."""

    def __init__(self, connection: sqlite3.Connection, blobs: Blobs) -> None:
        self._db = connection
        self.blobs = blobs

    def commit(self) -> None:
        self._db.commit()

    def recall(self, subject: str, signature: str) -> Any:
        query = "SELECT value FROM memo WHERE subject = ? AND signature = ?"
        rows = self._db.execute(query, (ascii(subject), signature)).fetchall()
        return json.loads(rows[0][0]) if rows else None

    def remember(self, subject: str, signature: str, value: object) -> None:
        if self.blobs.scratch is not None:
            self._db.execute("REPLACE INTO memo VALUES (?, ?, ?)", (ascii(subject), signature, json.dumps(value)))

    def cached(self, key: str) -> Result | None:
        """A result that spares us the job. Our own errors are recorded so that they show, but spare nothing."""
        rows = self._db.execute(f"SELECT {RESULT_COLUMNS} FROM results WHERE key = ?", (key,)).fetchall()
        result = _result(*rows[0]) if rows else None
        if result is None or result.verdict == "harness_error" or (result.pack and not self.blobs.has(result.pack)):
            return None
        return result

    def publish(self, key: str, result: Result) -> None:
        head = (key, result.verdict, result.detail, result.seconds, json.dumps(result.limits), result.log, result.pack)
        arrays = [getattr(result, name).astype(kind).tobytes() for name, kind in ARRAYS.items()]
        self._db.execute(
            f"REPLACE INTO results VALUES (?{', ?' * 11})", (*head, result.clipped, result.resized, *arrays)
        )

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
        self._db.execute("INSERT INTO round VALUES (?)", (record.model_dump_json(),))

    def add_play(self, entry: str, opponent: str, part: int, key: str) -> None:
        self._db.execute("INSERT INTO plays VALUES (?, ?, ?, ?)", (entry, opponent, part, key))

    def latest_round(self) -> tuple[Round | None, list[Play]]:
        """Both from one moment, even while a run goes on."""
        self._db.execute("SAVEPOINT reading")
        records = self._db.execute("SELECT record FROM round").fetchall()
        query = f"SELECT entry, opponent, part, {RESULT_COLUMNS} FROM plays JOIN results USING (key) ORDER BY 1, 2, 3"
        plays = [
            Play(entry, opponent, part, _result(*rest)) for entry, opponent, part, *rest in self._db.execute(query)
        ]
        self._db.execute("RELEASE reading")
        return Round.model_validate_json(records[0][0]) if records else None, plays


def _result(*row: Any) -> Result:
    verdict, detail, seconds, limits, log, pack, clipped, resized, *packed = row
    arrays = map(np.frombuffer, packed, ARRAYS.values())
    return Result(verdict, detail, seconds, json.loads(limits), log, pack, clipped, resized, *arrays)


@contextmanager
def open_store(folder: Path, *, write: bool = False) -> Iterator[Store]:
    """There is one writer at a time and any number of readers. To a reader, a store that isn't there is empty."""
    path = folder / "store.sqlite"
    with ExitStack() as stack:
        scratch = stack.enter_context(_sole_writer(folder)) if write else None
        try:
            connection = stack.enter_context(closing(_connect(path, write)))
            yield Store(connection, Blobs(folder / "files", scratch))
        except sqlite3.DatabaseError as error:
            raise ArenaError(f"{path}: {error}") from error


def _connect(path: Path, write: bool) -> sqlite3.Connection:
    connection = sqlite3.connect(path if write or path.exists() else ":memory:", timeout=60)
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        connection.close()
        raise ArenaError(f"{path} has format {version}, from a newer advarena than this one (format {FORMAT}); upgrade")
    if version == 0:
        if not write:
            connection.close()
            connection = sqlite3.connect(":memory:")
        connection.executescript(SCHEMA)
    return connection


@contextmanager
def _sole_writer(folder: Path) -> Iterator[Path]:
    folder.mkdir(mode=0o700, exist_ok=True)  # it holds the true labels
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise ArenaError(f"another run is using {folder.parent}; wait for it to end") from error
        scratch = folder / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)  # left by a run that was killed
        scratch.mkdir(mode=0o700)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
