"""A store of each released format opens whole."""

import sqlite3
from contextlib import closing

from tests.arenas import advarena

FORMAT_1 = """
CREATE TABLE results (
    key TEXT PRIMARY KEY, verdict TEXT NOT NULL, detail TEXT NOT NULL, seconds REAL NOT NULL, limits TEXT NOT NULL,
    log TEXT, pack TEXT, clipped INTEGER NOT NULL, resized INTEGER NOT NULL, sources BLOB NOT NULL,
    labels BLOB NOT NULL, distances BLOB NOT NULL
);
CREATE TABLE round (record TEXT NOT NULL);
CREATE TABLE plays (entry TEXT, opponent TEXT, part INTEGER, key TEXT NOT NULL, PRIMARY KEY (entry, opponent, part));
CREATE TABLE memo (subject TEXT PRIMARY KEY, signature TEXT NOT NULL, value TEXT NOT NULL);
PRAGMA user_version = 1;
"""


def test_format_1(arena):
    arena.attack("push", then="print('a log')")
    arena.defense("plain")
    arena.run()
    before = arena.score(), arena.inspect(), arena.logs("push")

    path = arena.root / ".arena" / "store.sqlite"
    current = path.rename(path.with_name("current"))
    with closing(sqlite3.connect(path)) as old:
        old.executescript(FORMAT_1)
        old.execute("ATTACH ? AS current", (str(current),))
        for table in ("results", "round", "plays", "memo"):
            columns = ", ".join(column[1] for column in old.execute(f"PRAGMA main.table_info({table})"))
            old.execute(f"INSERT INTO main.{table} SELECT {columns} FROM current.{table}")
        old.commit()
    for file in arena.root.glob(".arena/files/*/*"):
        file.touch()  # they had no stamps

    stored = path.read_bytes()
    assert (arena.score(), arena.inspect(), arena.logs("push")) == before and path.read_bytes() == stored
    said = advarena("run", arena.root).stderr
    assert "Ran 0 jobs" in said and "damaged" not in said
    assert (arena.score(), arena.inspect(), arena.logs("push")) == before and path.read_bytes() != stored
