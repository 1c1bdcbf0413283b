"""The database's tables, the seals on their rows, and the way from each earlier format."""

import sqlite3
import zlib
from pathlib import Path

FORMAT = 2

RESULT_COLUMNS = "verdict, detail, seconds, limits, log, pack, clipped, resized, sources, labels, distances"
# SQLite checks its structure but not its values, and a changed byte there would be a wrong score.
SEALED = {"results": f"key, {RESULT_COLUMNS}", "round": "record", "memo": "subject, signature, value"}

# Each leads from the format of its index to the next, so a new store takes the same way as an old one.
STEPS = (
    """
    CREATE TABLE results (
        key TEXT PRIMARY KEY, verdict TEXT NOT NULL, detail TEXT NOT NULL, seconds REAL NOT NULL, limits TEXT NOT NULL,
        log TEXT, pack TEXT, clipped INTEGER NOT NULL, resized INTEGER NOT NULL, sources BLOB NOT NULL,
        labels BLOB NOT NULL, distances BLOB NOT NULL
    );
    CREATE TABLE round (record TEXT NOT NULL);
    CREATE TABLE plays (
        entry TEXT, opponent TEXT, part INTEGER, key TEXT NOT NULL, PRIMARY KEY (entry, opponent, part)
    );
    CREATE TABLE memo (subject TEXT PRIMARY KEY, signature TEXT NOT NULL, value TEXT NOT NULL);
    """,
    "".join(
        f"ALTER TABLE {table} ADD COLUMN seal INTEGER; UPDATE {table} SET seal = seal_of({columns});"
        for table, columns in SEALED.items()
    ),
)


def connect(path: Path | str) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=60)
    connection.create_function("seal_of", -1, seal_of, deterministic=True)
    return connection


def upgrade(connection: sqlite3.Connection, version: int) -> None:
    if version < FORMAT:
        connection.executescript(f"BEGIN; {''.join(STEPS[version:])} PRAGMA user_version = {FORMAT}; COMMIT;")


def seal_of(*values: object) -> int:
    seal = 0
    for value in values:
        seal = zlib.crc32(value if isinstance(value, bytes) else f"{value}\0".encode(), seal)
    return seal


def is_sealed(table: str) -> str:
    """A condition on a row."""
    return f"{table}.seal IS seal_of({SEALED[table]})"


def put_row(connection: sqlite3.Connection, table: str, *values: object) -> None:
    connection.execute(f"REPLACE INTO {table} VALUES ({'?, ' * len(values)}?)", (*values, seal_of(*values)))
