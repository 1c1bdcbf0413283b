"""Noticing a damaged database, and saving what is sound in it."""

import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from .rows import TABLES, connect, is_sealed, put_row
from .upgrades import upgrade

MOST_LOST_IN_A_ROW = 10_000
WITHOUT_SOURCES = "FROM rounds WHERE sources NOT IN (SELECT digest FROM sources)"


def is_damage(error: Exception) -> bool:
    """Unlike a full disk or a busy lock. Our statements are fixed, so one that fails has met a garbled table."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def check(connection: sqlite3.Connection) -> None:
    """Raises sqlite3.DatabaseError unless every page and row is as it was written."""
    if (findings := connection.execute("PRAGMA integrity_check(1)").fetchall()) != [("ok",)]:
        raise sqlite3.DatabaseError(findings[0][0])
    for table in TABLES:
        if connection.execute(f"SELECT 1 FROM {table} WHERE NOT {is_sealed(table)}").fetchall():
            raise sqlite3.DatabaseError(f"a row of {table} has changed")
    if connection.execute(f"SELECT 1 {WITHOUT_SOURCES}").fetchall():
        raise sqlite3.DatabaseError("a round's images are not listed")


def rebuild(path: Path, scratch: Path) -> str:
    """Put a database with the sound rows in its place. Returns a word for the organiser."""
    fresh, aside = scratch / path.name, path.with_name(f"damaged-{uuid.uuid4().hex[:8]}.sqlite")
    with closing(connect(path)) as old, closing(connect(fresh)) as new:
        upgrade(new, 0, datetime.now())
        for table in TABLES.keys() - {"plays"}:  # the next run begins the unfinished round anew
            for row in _sound_rows(old, table):
                put_row(new, table, *row)
        new.execute(f"DELETE {WITHOUT_SOURCES} OR finished IS NULL")
        new.execute("DELETE FROM cache WHERE result NOT IN (SELECT id FROM results)")  # a new one may get that row
        new.commit()
        results, rounds = new.execute("SELECT (SELECT count(*) FROM cache), (SELECT count(*) FROM rounds)").fetchone()
    shutil.copy2(path, aside)
    path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
    fresh.replace(path)
    return (
        f"The store was damaged. {rounds:,} rounds and {results:,} results were saved, and any other jobs will run "
        f"again. The old one is {aside}"
    )


def _sound_rows(connection: sqlite3.Connection, table: str) -> Iterator[list[Any]]:
    with suppress(sqlite3.DatabaseError, UnicodeError):
        connection.execute("PRAGMA writable_schema = ON")  # so that it reads on in a file that was cut short
    query = f"SELECT rowid, {is_sealed(table)}, {TABLES[table]} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
    last = lost = 0
    while lost < MOST_LOST_IN_A_ROW:
        try:
            rows = connection.execute(query, (last,)).fetchall()
        except sqlite3.DatabaseError, UnicodeError:
            last, lost = last + 1, lost + 1
            continue
        if not rows:
            return
        number, is_sound, *values = rows[0]
        last, lost = max(number, last + 1), 0 if is_sound and number > last else lost + 1
        if is_sound:
            yield values
