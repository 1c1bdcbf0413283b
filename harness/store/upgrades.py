"""The way from each format of the store to the next. A new store takes the same way as an old one.

A step describes the past, so once released it never changes, and uses none of today's records, columns or rules.
"""

import hashlib
import json
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from datetime import datetime
from typing import Any

import numpy as np

from .rows import packed, put_row


def upgrade(connection: sqlite3.Connection, version: int, written: datetime) -> None:
    """`written` is when the file last changed."""
    if version < FORMAT:
        with connection:
            connection.execute("BEGIN")
            for step in STEPS[version:]:
                step(connection, written)
            connection.execute(f"PRAGMA user_version = {FORMAT}")


def _execute(connection: sqlite3.Connection, statements: str) -> None:
    for statement in statements.split(";"):  # executescript would end the transaction
        connection.execute(statement)


def _to_1(connection: sqlite3.Connection, written: datetime) -> None:
    statements = """
    CREATE TABLE results (
        key TEXT PRIMARY KEY, verdict TEXT NOT NULL, detail TEXT NOT NULL, seconds REAL NOT NULL, limits TEXT NOT NULL,
        log TEXT, pack TEXT, clipped INTEGER NOT NULL, resized INTEGER NOT NULL, sources BLOB NOT NULL,
        labels BLOB NOT NULL, distances BLOB NOT NULL
    );
    CREATE TABLE round (record TEXT NOT NULL);
    CREATE TABLE plays (
        entry TEXT, opponent TEXT, part INTEGER, key TEXT NOT NULL, PRIMARY KEY (entry, opponent, part)
    );
    CREATE TABLE memo (subject TEXT PRIMARY KEY, signature TEXT NOT NULL, value TEXT NOT NULL)
    """
    _execute(connection, statements)


RESULTS_OF_2 = "key, verdict, detail, seconds, limits, log, pack, clipped, resized, sources, labels, distances"


def _to_2(connection: sqlite3.Connection, written: datetime) -> None:
    """Rows get a seal."""
    for table, columns in {"results": RESULTS_OF_2, "round": "record", "memo": "subject, signature, value"}.items():
        connection.execute(f"ALTER TABLE {table} ADD COLUMN seal INTEGER")
        connection.execute(f"UPDATE {table} SET seal = seal_of({columns})")


def _to_3(connection: sqlite3.Connection, written: datetime) -> None:
    """Rounds are kept. The one that was there becomes the first, under a name, so that tidying spares it."""
    statements = """
    ALTER TABLE results RENAME TO old_results;
    ALTER TABLE plays RENAME TO old_plays;
    CREATE TABLE results (
        id INTEGER PRIMARY KEY, verdict TEXT, detail TEXT, seconds REAL, seconds_allowed REAL, limits TEXT, log TEXT,
        pack TEXT, clipped INTEGER, resized INTEGER, sources BLOB, labels BLOB, distances BLOB, seal INTEGER
    );
    CREATE TABLE cache (key TEXT PRIMARY KEY, result INTEGER, conditions TEXT, seal INTEGER);
    CREATE TABLE rounds (
        number INTEGER PRIMARY KEY, name TEXT, started TEXT, finished TEXT, last_result INTEGER, sources TEXT,
        record BLOB, plays BLOB, places BLOB, seal INTEGER
    );
    CREATE TABLE sources (digest TEXT PRIMARY KEY, record BLOB, seal INTEGER);
    CREATE TABLE plays (entry TEXT, step TEXT, opponent TEXT, part INTEGER, result INTEGER, seal INTEGER)
    """
    _execute(connection, statements)
    for text, is_sound in connection.execute("SELECT record, seal IS seal_of(record) FROM round").fetchall():
        if not is_sound:
            raise sqlite3.DatabaseError("a row of round has changed")
        _round_to_3(connection, json.loads(text), written.isoformat())
    # Results outside that round go too. No command showed them, and no job has their keys any more.
    _execute(connection, "DROP TABLE old_results; DROP TABLE old_plays; DROP TABLE round")


def _round_to_3(connection: sqlite3.Connection, old: dict[str, Any], date: str) -> None:
    ids: dict[str, int] = {}
    plays = []
    ended: dict[tuple[str, str], list[tuple[str, list[int]]]] = defaultdict(list)
    query = f"""SELECT entry, opponent, part, {RESULTS_OF_2} FROM old_plays JOIN old_results USING (key)
        WHERE seal IS seal_of({RESULTS_OF_2})"""
    for entry, opponent, part, key, verdict, detail, seconds, limits, *rest, distances in connection.execute(query):
        if key not in ids:
            ids[key] = len(ids) + 1
            allowed = float(json.loads(limits).get("seconds", "0").partition(" ")[0])
            wider = np.frombuffer(distances, "u1").astype("<f4").tobytes()
            put_row(connection, "results", ids[key], verdict, detail, seconds, allowed, limits, *rest, wider)
        step = {"": "perturb", "clean": "clean"}.get(opponent, "matchup")
        plays.append([entry, step, opponent if step == "matchup" else None, part, ids[key]])
        if verdict != "harness_error":
            delivered = np.frombuffer(rest[-2], "<i4").tolist() if step != "matchup" else []
            ended[entry, opponent].append((verdict, delivered))

    sources = packed(old["sources"])
    put_row(connection, "sources", digest := hashlib.sha256(sources).hexdigest(), sources)
    body = (len(ids), digest, packed(_record_to_3(old)))
    if _had_finished(old, ended):
        put_row(connection, "rounds", 1, "before-upgrade", date, date, *body, packed(plays), None)
        return
    put_row(connection, "rounds", 1, None, date, None, *body, None, None)
    for play in plays:
        put_row(connection, "plays", *play)


def _record_to_3(old: dict[str, Any]) -> dict[str, Any]:
    settings = old["settings"]
    capped = f"not played: a team may have {settings['entries_per_team']} in each track, and the first by name play"
    return {
        "rules": {"norm": "linf", "access": "none", "scoring": "rate"}
        | {"count_own_team": settings["count_own_team"], "seed": settings["seed"]},
        "players": [
            player | {"is_ranked": settings["rank_baselines"] or not player["name"].startswith("baselines/")}
            for player in old["players"]
        ],
        "benched": [
            player | {"detail": capped if player["kind"] else "excluded in arena.toml"} for player in old["benched"]
        ],
        "training_set": old["training_set"],
        "settings": {name: value for name, value in settings.items() if name != "package_index"},
        "packages": {"advarena": old["runtime"]},
    }


def _had_finished(old: dict[str, Any], ended: dict[tuple[str, str], list[tuple[str, list[int]]]]) -> bool:
    """Those formats did not note it, so this counts the jobs as they planned them."""
    batches, parts = old["sources"]["batches"], old["sources"]["parts"]
    if any(player["verdict"] == "harness_error" for player in old["players"]):
        return False
    started = [player for player in old["players"] if not player["verdict"]]
    wanted = {}  # for each attack, the jobs of a defense that meets it
    for name in (player["name"] for player in started if player["kind"] != "defense"):
        if len(ended[name, ""]) < len(batches):
            return False
        delivered = [source for _, sources in ended[name, ""] for source in sources]
        wanted[name] = sum(any(start <= source < stop for source in delivered) for start, stop in parts)
    for name in (player["name"] for player in started if player["kind"] == "defense"):
        clean = ended[name, "clean"]
        plays_on = all(verdict != "timeout" for verdict, _ in clean) and any(sources for _, sources in clean)
        if len(clean) < len(parts) or (plays_on and any(len(ended[name, a]) < jobs for a, jobs in wanted.items())):
            return False
    return True


# Each leads from the format of its index to the next.
STEPS: tuple[Callable[[sqlite3.Connection, datetime], None], ...] = (_to_1, _to_2, _to_3)
FORMAT = len(STEPS)
