"""Noticing a damaged database, and saving what is sound in it."""

import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from .schema import SEALED, connect, is_sealed, put_row, upgrade

MOST_LOST_IN_A_ROW = 10_000


def is_damage(error: Exception) -> bool:
    """Unlike a full disk or a busy lock. Our statements are fixed, so one that fails has met a garbled table."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


def check(connection: sqlite3.Connection) -> None:
    """Raises sqlite3.DatabaseError unless every page and row is as it was written."""
    if (findings := connection.execute("PRAGMA integrity_check(1)").fetchall()) != [("ok",)]:
        raise sqlite3.DatabaseError(findings[0][0])
    connection.execute("SELECT entry, opponent, part, key FROM plays LIMIT 0")
    for table in SEALED:
        if connection.execute(f"SELECT 1 FROM {table} WHERE NOT {is_sealed(table)}").fetchall():
            raise sqlite3.DatabaseError(f"a row of {table} has changed")


def rebuild(path: Path, scratch: Path) -> str:
    """Put a database with the sound rows in its place. Returns a word for the organiser."""
    fresh, aside = scratch / path.name, path.with_name(f"damaged-{uuid.uuid4().hex[:8]}.sqlite")
    with closing(connect(path)) as old, closing(connect(fresh)) as new:
        upgrade(new, 0)
        for table in ("results", "memo"):  # the next round writes the others anew
            for row in _sound_rows(old, table):
                put_row(new, table, *row)
        new.commit()
        (saved,) = new.execute("SELECT count(*) FROM results").fetchone()
    aside.hardlink_to(path)
    path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
    fresh.replace(path)
    return f"The store was damaged. {saved:,} results were saved, and any others will run again. The old one is {aside}"


def _sound_rows(connection: sqlite3.Connection, table: str) -> Iterator[list[Any]]:
    with suppress(sqlite3.DatabaseError, UnicodeError):
        connection.execute("PRAGMA writable_schema = ON")  # so that it reads on in a file that was cut short
    query = f"SELECT rowid, {is_sealed(table)}, {SEALED[table]} FROM {table} WHERE rowid > ? ORDER BY rowid LIMIT 1"
    last = lost = 0
    while lost < MOST_LOST_IN_A_ROW:
        try:
            rows = connection.execute(query, (last,)).fetchall()
        except (sqlite3.DatabaseError, UnicodeError):
            last, lost = last + 1, lost + 1
            continue
        if not rows:
            return
        number, is_sound, *values = rows[0]
        last, lost = max(number, last + 1), 0 if is_sound and number > last else lost + 1
        if is_sound:
            yield values
