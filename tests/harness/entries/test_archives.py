"""Archives as tools make them, and as nobody should."""

import bz2
import io
import json
import resource
import shutil
import struct
import subprocess
import tarfile
import zipfile
from collections import namedtuple

import pytest
from hypothesis import given
from hypothesis import strategies as st

from advarena.harness.arena.settings import Settings
from advarena.harness.entries import contents, discover, read_entry
from advarena.harness.entries.archives import reading
from advarena.harness.runtime.installed import Installed
from advarena.harness.store import open_store
from tests.arenas import advarena

FILES = {"metadata.json": json.dumps({"type": "attack", "entry_point": "run.sh"}), "run.sh": "true", "modèle.pt": "w"}


def players(root):
    with open_store(root / ".arena", write=True) as store:
        read = {
            found.name: read_entry(found, store, Settings(), Installed())[0] for found in discover(root / "submissions")
        }
        store.commit()
    return read


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def tarred(files, mode="w", **options):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode, **options) as archive:
        for name, content in files.items():
            (info := tarfile.TarInfo(name)).size = len(content.encode())
            archive.addfile(info, io.BytesIO(content.encode()))
    return buffer.getvalue()


def header(name, size, type=tarfile.REGTYPE, **attributes):
    info = tarfile.TarInfo(name).replace(**attributes)
    info.size, info.type = size, type
    return info.tobuf(tarfile.GNU_FORMAT)


def inside(folder, files=FILES):
    return {f"{folder}/{name}": content for name, content in files.items()}


def test_what_any_tool_makes_is_the_same_entry(arena):
    (folder := arena.submissions / "folder").mkdir()
    for name, content in FILES.items():
        (folder / name).write_text(content)
    unflagged = zipped({name.replace("è", "??"): content for name, content in FILES.items()})
    archives = {
        "macos.zip": unflagged.replace(b"mod??le", "modèle".encode()),
        "dos.zip": zipped({name.replace("è", "?"): text for name, text in FILES.items()}).replace(b"mod?", b"mod\x8a"),
        "macos.tgz": tarred({"._entry": "x"} | inside("./entry", FILES | {"._run.sh": "x"}), "w:gz"),
        "bzip2.ZIP": zipped(FILES, zipfile.ZIP_BZIP2),
        "lzma.zip": zipped(FILES, zipfile.ZIP_LZMA),
        "with-report.zip": zipped(inside("final/entry") | {"report.pdf": "", "final/notes.txt": ""}),
        "really-a-tar.zip": tarred(FILES),
        "really-a-zip.tar.gz": zipped(FILES),
        "unpacked-by-the-browser.tar.gz": tarred(FILES, format=tarfile.GNU_FORMAT),
        "git-archive.txz": tarred(FILES, "w:xz", pax_headers={"comment": "0123abc"}),
        "short.tbz2": tarred(FILES, "w:bz2"),
    }
    for name, content in archives.items():
        (arena.submissions / name).write_bytes(content)
    subprocess.run(["tar", "-czSf", arena.submissions / "gnu.tar.gz", "-C", folder, "."], check=True)
    found = players(arena.root)
    assert {name: (player.detail, player.digest) for name, player in found.items()} == dict.fromkeys(
        [*archives, "folder", "gnu.tar.gz"], ("", found["folder"].digest)
    )


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place:][1:]


REFUSED = {
    "cut-between-members.tar": (tarred(FILES, format=tarfile.GNU_FORMAT)[:2048], "no proper end"),
    "garbled-header.tar": (flipped(tarred(FILES, format=tarfile.GNU_FORMAT), 2050), "no proper end"),
    "bad-checksum.tgz": (flipped(tarred(FILES, "w:gz"), -6), "CRC"),
    "empty.zip": (b"", "damaged"),
    "nul.zip": (zipped(FILES | {"a?b": ""}).replace(b"a?b", b"a\0b"), "NUL"),
    "backslashes.zip": (zipped(FILES | {"..\\up": ""}), "outside the entry"),
    "deep.zip": (zipped(FILES | {"d/" * 200 + "x": ""}), "100 folders deep"),
    "two.zip": (zipped(inside("a") | inside("b")), "holds one entry"),
    "nested.zip": (zipped({"inner.tar.gz": ""}), "send that itself"),
    "notepad.zip": (zipped({"metadata.json.txt": ""}), "rename metadata.json.txt"),
    "batch.zip": (zipped({"metadata.json": '{"type": "attack", "entry_point": "a.bat"}', "a.bat": ""}), "use a .py"),
    "windows.zip": (zipped(FILES).replace(b"\x14\0\0\0\x08\0", b"\x14\0\0\0\x09\0"), "Deflate64"),
    "nested.tar": (tarred(FILES | {"requirements.txt": "a; " + "(" * 5000}), "names and versions"),
    "other.tar.zst": (b"", "not read"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_its_cause(arena, name):
    (arena.submissions / name).write_bytes(REFUSED[name][0])
    player = players(arena.root)[name]
    assert player.verdict == "invalid" and REFUSED[name][1] in player.detail


def test_bombs_are_refused_within_a_cap_on_memory_and_time(arena):
    zeros = bz2.compress(bytes(2**24))  # streams can be joined
    lying = zipped({"big": zeros * 200}, zipfile.ZIP_STORED).replace(b"\x14\0\0\0\0\0", b"\x14\0\0\0\x0c\0")
    listed = zipped({"x": ""})
    record = listed[listed.index(b"PK\1\2") : -22] * 10**6
    bombs = {
        "header.tbz2": (bz2.compress(header("x", 2**32, tarfile.XHDTYPE)) + zeros * 256, "list of contents"),
        "name.tbz2": (bz2.compress(header("x", 2**32, tarfile.GNUTYPE_LONGNAME)) + zeros * 256, "list of contents"),
        "chain.tar": (header("x", 0, tarfile.XHDTYPE) * 1900, "damaged"),
        "size.tbz2": (bz2.compress(header("x", 2**35)) + zeros * 2048, "larger than 16G"),
        "files.tbz2": (bz2.compress(header("x", 0) * 2000) * 500, "100,000 files"),
        "keys.tar": (tarred(FILES, pax_headers={str(key): "" for key in range(999)}), "headers"),
        "lying.zip": (lying, "larger than the archive says"),
        "files.zip": (record + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 9, 9, len(record), 0, 0), "100,000 files"),
    }
    for name, (content, _) in bombs.items():
        (arena.submissions / name).write_bytes(content)

    def caps():
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, 2**24))

    advarena("run", arena.root, preexec_fn=caps, env={"OMP_NUM_THREADS": "1"})
    status = arena.status()
    assert not {name: status[name] for name, (_, why) in bombs.items() if why not in status[name]["detail"]}


def test_hard_links_count_towards_the_size(arena, monkeypatch):
    monkeypatch.setattr(contents, "MAX_BYTES", 2000)
    links = b"".join(header(f"link{n}", 0, tarfile.LNKTYPE, linkname="x") for n in range(4))
    (arena.submissions / "links.tar").write_bytes(header("x", 512) + bytes(512) + links + bytes(1024))
    assert "larger than" in players(arena.root)["links.tar"].detail


def test_a_refusal_is_worked_out_once(arena, monkeypatch):
    monkeypatch.setattr("advarena.harness.entries.folders.SETTLED_NS", -(10**9))
    (arena.submissions / "cut.zip").write_bytes(b"PK")
    first = players(arena.root)
    monkeypatch.delattr(reading, "_read")
    assert players(arena.root) == first and first["cut.zip"].verdict == "invalid"


def test_an_entry_that_would_fill_the_disk_is_put_off_and_the_others_play(arena, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(10_000))
    (arena.submissions / "large.zip").write_bytes(zipped(FILES | {"weights": "w" * 9000}))
    (arena.submissions / "small.zip").write_bytes(zipped(FILES))
    large, small = players(arena.root).values()
    assert (large.verdict, small.verdict) == ("harness_error", None) and "no room" in large.detail


def test_a_folder_too_deep_to_name_hides_nobody_else(arena):
    arena.attack("good")
    name = "d" * 255
    script = f"mkdir deep; cd deep; for i in $(seq 17); do mkdir {name}; cd {name}; done"
    subprocess.run(["bash", "-c", script], cwd=arena.submissions, check=True)
    assert sorted(str(player.verdict) for player in players(arena.root).values()) == ["None", "invalid"]


SAMPLES = [zipped(FILES), zipped(FILES, zipfile.ZIP_BZIP2), zipped(FILES, zipfile.ZIP_LZMA), tarred(FILES)[:4096]]


@given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(0, 4095), st.integers(0, 255)), min_size=1, max_size=4))
def test_no_damage_to_an_archive_is_taken_for_our_fault(tmp_path_factory, sample, changes):
    content, root = bytearray(sample), tmp_path_factory.mktemp("arena")
    for place, value in changes:
        content[place % len(content)] = value
    (root / "submissions").mkdir()
    (root / "submissions" / "entry.zip").write_bytes(content)
    assert players(root)["entry.zip"].verdict in (None, "invalid")
