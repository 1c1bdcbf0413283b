"""Real arenas, written by each release, open whole. released/make.py says how they were made."""

import base64
import csv
import io
import json
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from PIL import Image

from advarena.harness.store import open_store, rows
from tests.arenas import ToyArena, advarena
from tests.harness.store.released.make import WORKING


@pytest.fixture(params=["0.1.0", "0.2.0"])
def unpacked(request, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("released") / f"{request.param}.tar.xz", tmp_path, filter="tar")
    return tmp_path


def opened(root):
    arena = object.__new__(ToyArena)
    arena.root, arena.submissions = root, root / "submissions"
    return arena


def pictures(files):
    found = re.findall(r"data:image/png;base64,([^\"]+)", "".join(files.values()))
    return {Image.open(io.BytesIO(base64.b64decode(text))).tobytes() for text in found}


def assert_whole(arena, printed, *which):
    assert arena.inspect(*which) == printed["inspect"]
    assert {name: arena.logs(name, *which) for name in printed["logs"]} == printed["logs"]
    score = arena.score(*WORKING, *which)
    for kind in ("attack", "targeted_attack", "defense"):
        assert [
            {key: row[key] for key in old} for row, old in zip(score[kind], printed["working"][kind], strict=True)
        ] == printed["working"][kind]


def test_a_finished_round_opens_whole_and_is_kept(unpacked):
    arena, printed = opened(unpacked / "finished"), json.loads((unpacked / "printed.json").read_text())
    old_pictures, path = pictures(arena.results("report")), arena.root / ".arena" / "store.sqlite"
    stored = path.read_bytes()
    old_tables = {name: text for name, text in arena.results().items() if "/" not in name}
    shutil.rmtree(arena.root / "results" / "report")

    assert_whole(arena, printed)
    assert arena.verdicts() == printed["verdicts"] and "provisional" not in arena.score()
    advarena("report", arena.root)
    assert pictures(arena.results("report")) == old_pictures and len(old_pictures) > 30
    record = json.loads(arena.results()["record.json"])
    assert all(record[key] == printed["record"][key] for key in ("settings", "dataset", "entries", "not_playing"))
    assert len(list(csv.DictReader(arena.results()["entries.csv"].splitlines()))) == len(printed["verdicts"])
    assert arena.results("before-upgrade") == old_tables and len(old_tables) == 13
    listed = arena.rounds()
    assert path.read_bytes() == stored

    said = advarena("run", arena.root).stderr
    assert "the library of advarena" in said and "damaged" not in said
    advarena("tidy", arena.root)
    assert arena.rounds()[:1] == listed and [row["name"] for row in arena.rounds()] == ["before-upgrade", None]
    assert_whole(arena, printed, "--round", "before-upgrade")
    advarena("report", arena.root, "--round", "before-upgrade")
    assert pictures(arena.results("rounds/before-upgrade/report")) == old_pictures


def test_a_round_that_was_stopped_opens_as_provisional(unpacked):
    arena, printed = opened(unpacked / "stopped"), json.loads((unpacked / "printed.json").read_text())
    assert arena.score()["provisional"] and arena.inspect() == printed["inspect"]
    shutil.rmtree(arena.submissions / "zoe")
    arena.run()
    assert [row["provisional"] for row in arena.rounds()] == [False]


def test_an_upgrade_does_not_vouch_for_a_damaged_row(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("released") / "0.2.0.tar.xz", tmp_path, filter="tar")
    arena = opened(tmp_path / "finished")
    with closing(sqlite3.connect(arena.root / ".arena" / "store.sqlite")) as database, database:
        database.execute("UPDATE results SET verdict = 'ok' WHERE verdict = 'crashed'")
    assert arena.score()["provisional"] and arena.verdicts()["bob/gappy"] is None


def test_the_upgrades_end_at_the_tables_that_are_used(arena):
    arena.run()
    with closing(sqlite3.connect(arena.root / ".arena" / "store.sqlite")) as database:
        names = [name for (name,) in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        made = {name: ", ".join(row[1] for row in database.execute(f"PRAGMA table_info({name})")) for name in names}
    assert made == {name: f"{columns}, seal" for name, columns in rows.TABLES.items()}


def test_a_stored_round_does_not_need_its_settings_to_be_known(unpacked):
    arena = opened(unpacked / "finished")
    with closing(rows.connect(arena.root / ".arena" / "store.sqlite")) as database, database:
        database.execute("UPDATE round SET record = replace(record, 'batch_size', 'since_renamed')")
        if database.execute("PRAGMA user_version").fetchone() == (2,):
            database.execute("UPDATE round SET seal = seal_of(record)")
    assert arena.inspect() == json.loads((unpacked / "printed.json").read_text())["inspect"]


def test_a_store_that_cannot_be_looked_at_is_not_an_empty_one(tmp_path):
    (tmp_path / "store.sqlite").symlink_to("store.sqlite")  # root may look anywhere, but not through a loop
    with pytest.raises(OSError, match="symbolic links"), open_store(tmp_path):
        pass
