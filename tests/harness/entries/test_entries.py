import io
import json
import shutil
import tarfile
import zipfile

import pytest

from advarena.harness.arena.settings import Settings
from advarena.harness.entries import discover, read_entry
from advarena.harness.runtime.installed import Installed
from advarena.harness.store import open_store
from tests.arenas import write_entry

METADATA = json.dumps({"type": "attack", "entry_point": "run.sh"})
ZERO = "ls $1 | sed 's/$/,0/' > $2\n"


@pytest.fixture
def read(arena):
    def read():
        with open_store(arena.root / ".arena", write=True) as store:
            return {
                found.name: read_entry(found, store, Settings(), Installed())[0]
                for found in discover(arena.submissions)
            }

    return read


def tar_with(path, *members):
    with tarfile.open(path, "w") as archive:
        for name, content, attributes in [("metadata.json", METADATA, {}), ("run.sh", "true", {}), *members]:
            info = tarfile.TarInfo(name).replace(**{key: value for key, value in attributes.items() if key != "type"})
            info.size, info.type = len(content), attributes.get("type", tarfile.REGTYPE)
            archive.addfile(info, io.BytesIO(content.encode()))


def test_names_and_teams(arena, read):
    for name in ("solo", "ann/x", "ann/deep/y", "ann/x/vendored/z", "baselines/p", "baselines/q", ".git/hidden"):
        arena.script(name, "attack", "true")
    tar_with(arena.submissions / "bob.tar")
    (arena.submissions / "README.md").touch()
    assert {name: player.team for name, player in read().items()} == {
        "solo": "solo",
        "ann/x": "ann",
        "ann/deep/y": "ann",
        "bob.tar": "bob",
        "baselines/p": "baselines/p",
        "baselines/q": "baselines/q",
    }


@pytest.mark.parametrize("format", ["zip", "tar", "gztar", "xztar"])
@pytest.mark.parametrize("wrapped", [False, True])
def test_an_archive_is_the_same_entry_as_its_folder(arena, read, format, wrapped):
    folder = arena.script("folder", "attack", "true")
    (folder / "lib").mkdir()
    (folder / "lib" / "data.bin").write_bytes(b"\0\1")
    shutil.make_archive(
        arena.submissions / "packed", format, *((arena.submissions, "folder") if wrapped else (folder,))
    )
    loose, packed = read().values()
    assert packed.verdict is None and packed.digest == loose.digest


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ([("../escaped", "x", {})], "outside the entry"),
        ([("/escaped", "x", {})], "outside the entry"),
        ([("up", "", {"type": tarfile.SYMTYPE, "linkname": ".."}), ("up/escaped", "x", {})], "more than one of"),
        ([("pipe", "", {"type": tarfile.FIFOTYPE})], "device or a pipe"),
        ([("hard", "", {"type": tarfile.LNKTYPE, "linkname": "absent"})], "hard link"),
    ],
)
def test_an_archive_cannot_reach_outside(arena, read, members, message):
    tar_with(arena.submissions / "bad.tar", *members)
    player = read()["bad.tar"]
    assert player.verdict == "invalid" and message in player.detail


def test_damaged_and_oversized_entries_are_invalid(arena, read):
    (arena.submissions / "cut.zip").write_bytes(b"PK\3\4 and no more")
    (arena.submissions / "cut.tar.gz").write_bytes(b"\x1f\x8b and no more")
    with (arena.script("huge", "attack", "true") / "sparse").open("wb") as file:
        file.truncate(17 * 2**30)
    players = read()
    assert {player.verdict for player in players.values()} == {"invalid"}
    assert "damaged" in players["cut.zip"].detail and "larger than 16G" in players["huge"].detail


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        (None, "no metadata.json"),
        ("[]", "must be an object"),
        ('{"type": "attack",}', "line 1 column"),
        ('{"type": "defender"}', "must be one of"),
        ('{"type": "attack"}', '"entry_point" must name'),
        ('{"type": "attack", "entry_point": "../other/run.sh"}', "not a file in the entry"),
        ('{"type": "attack", "entry_point": "bash run.sh"}', "no interpreter or arguments"),
        ('{"type": "attack", "Type": "defense", "entry_point": "run.sh"}', '"type" twice'),
        ('{"type": "attack", "entry_point": "run.sh", "weights": ["../../x"]}', "must list hub models"),
    ],
)
def test_faulty_metadata_is_explained(arena, read, metadata, message):
    path = arena.script("team/entry", "attack", "true") / "metadata.json"
    path.write_text(metadata) if metadata else path.unlink()
    player = read()["team/entry"]
    assert player.verdict == "invalid" and message in player.detail


def test_entry_points_as_people_write_them(arena):
    arena.script("no-shebang", "defense", f"[[ 1 ]] && {ZERO}")
    arena.script("env", "defense", f"#!/usr/bin/env bash\n{ZERO}")
    arena.script("windows", "defense", f"\ufeff#!/bin/bash\n{ZERO}".replace("\n", "\r\n"))
    write_entry(arena.submissions / "bare", "defense", f"#!/opt/homebrew/bin/bash\r\n{ZERO[:-1]}\r\n", "run")
    accented = write_entry(arena.submissions / "accent", "defense", ZERO, "de\u0301fense.sh")
    (accented / "metadata.json").write_text('{"type": "defense", "entryPoint": "D\u00e9fense.sh"}', "utf-16")
    own = arena.script("own-modules", "defense", f"#!/bin/sh\npython -c 'import models; models.own' && {ZERO}")
    (own / "models.py").write_text("import numpy; own = True")
    with zipfile.ZipFile(arena.submissions / "mac.zip", "w") as archive:
        archive.writestr("entry\\metadata.json", '{"Type": "Defence", "entry_point": "./bin/go.sh", "container": "x"}')
        archive.writestr("entry\\bin\\go.sh", ZERO)
        archive.writestr("__MACOSX/entry/._metadata.json", "")
    arena.run()
    assert list(arena.verdicts().values()) == ["ok"] * 7


def test_large_files_are_readable_without_being_copied_for_each_job(arena):
    script = f"set -e; test $(cat weights | wc -c) = 200000000; test $(du -sm . | cut -f1) -lt 5; rm weights; {ZERO}"
    folder = write_entry(arena.submissions / "heavy", "defense", script, "run.sh")
    with (folder / "weights").open("wb") as file:
        file.truncate(200_000_000)
    (folder / "weights").chmod(0o600)
    arena.configure(memory="64M")
    arena.attack("attack")
    arena.run()
    assert arena.verdicts()["heavy"] == "ok" and (folder / "weights").exists()
