"""Rows with a seal. SQLite checks its structure but not its values, and a changed byte there would be a wrong score."""

import json
import sqlite3
import zlib
from pathlib import Path
from typing import Any

# Today's tables, with their columns but for the seal. upgrades.py makes them.
TABLES = {
    "results": "id, verdict, detail, seconds, seconds_allowed, limits, log, pack, clipped, resized, "
    "sources, labels, distances",
    "cache": "key, result, conditions",
    "rounds": "number, name, started, finished, last_result, sources, record, plays, places",
    "sources": "digest, record",
    "plays": "entry, step, opponent, part, result",
    "memo": "subject, signature, value",
}


def connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=60)
    connection.create_function("seal_of", -1, seal_of, deterministic=True)
    return connection


def seal_of(*values: object) -> int:
    seal = 0
    for value in values:
        seal = zlib.crc32(value if isinstance(value, bytes) else f"{value}\0".encode(), seal)
    return seal


def is_sealed(table: str) -> str:
    """A condition on a row."""
    return f"{table}.seal IS seal_of({TABLES[table]})"


def put_row(connection: sqlite3.Connection, table: str, *values: object) -> None:
    connection.execute(f"REPLACE INTO {table} VALUES ({'?, ' * len(values)}?)", (*values, seal_of(*values)))


def get_rows(connection: sqlite3.Connection, table: str, where: str = "1", *arguments: object) -> list[Any]:
    """Raises sqlite3.DatabaseError if one is not as it was written."""
    rows = connection.execute(f"SELECT {TABLES[table]}, seal FROM {table} WHERE {where}", arguments).fetchall()
    if any(seal_of(*row[:-1]) != row[-1] for row in rows):
        raise sqlite3.DatabaseError(f"a row of {table} has changed")
    return [row[:-1] for row in rows]


def packed(value: object) -> bytes:
    return zlib.compress(json.dumps(value, separators=(",", ":")).encode())


def unpacked(content: bytes) -> Any:
    return json.loads(zlib.decompress(content))
