"""Feeds our readers mutated files, and prints each new way that one fails without a proper message.

Not part of the test run. Use: python -m tests.fuzz SECONDS [SEED]. What it finds belongs in the tests.
"""

import io
import random
import sys
import tarfile
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from advarena.harness.arena import open_arena
from advarena.harness.arena.settings import Settings
from advarena.harness.common.errors import ArenaError, InvalidEntry
from advarena.harness.common.images import FORMATS, BadImage, encode
from advarena.harness.datasets import load_dataset
from advarena.harness.datasets.decoding import formats
from advarena.harness.entries.archives import read_archive
from advarena.harness.entries.contents import Contents
from advarena.harness.entries.metadata import parse_kind, parse_metadata, read_keys
from advarena.harness.entries.requirements import read_requirements
from advarena.harness.game import THREATS
from advarena.harness.jobs.accepting import accept
from advarena.harness.jobs.answers import read_answers
from advarena.harness.sampling.sources import deal
from advarena.harness.store import Blobs, open_store
from tests.harness.entries.test_archives import FILES, inside, tarred, zipped

SLOW_SECONDS = 2
PIXELS = np.random.default_rng(0).integers(256, size=(3, 8, 8, 3), dtype=np.uint8)
WORDS = [b"\0", b"\xff\xff\xff\x7f", b"\n", b"\r", b'"', b",", b"-1", b"1e99", b"9" * 30, b"nan", b"[]", b"{}", b"true"]
WORDS += [b"\\ud800", b"\\u0000", "\u0663\u00b2".encode(), b"../", b"~", b"null", b"[" * 3000, b" " * 9000, b"0"]


def mutated(content, dice):
    content = bytearray(content)
    for _ in range(dice.choice([1, 1, 2, 4])):
        place, length = dice.randrange(len(content) + 1), dice.choice([0, 1, 1, 2, 4, 9])
        word = dice.choice([dice.choice(WORDS), dice.randbytes(length), b"", content[dice.randrange(place + 1) :][:30]])
        content[place : place + dice.choice([length, len(word)])] = word
    return bytes(content)


def with_right_checksums(tar):
    """Or hardly any mutated header would get past the first check."""
    blocks = [bytearray(tar[start : start + 512]) for start in range(0, len(tar), 512)]
    for block in (block for block in blocks if block[257:262] == b"ustar"):
        block[148:156] = b"%06o\0 " % (sum(block[:148]) + 256 + sum(block[156:]))
    return b"".join(blocks)


def saved(save):
    save(buffer := io.BytesIO())
    return buffer.getvalue()


def targets(folder, store):
    def written(name, content):
        (folder / name).write_bytes(content)
        return folder / name

    def archive(content):
        read_archive(written("entry.zip", with_right_checksums(content)), store).check_tree()

    def metadata(content):
        contents = Contents({"metadata.json": store.blobs.put(content), "run.sh": ""})
        parse_kind(keys := read_keys(contents, store.blobs))
        parse_metadata(keys, contents)

    def dataset(name, settings, content):
        written(name, content)
        deal(load_dataset(settings, folder), settings, Blobs(folder, None))[0].model_dump_json()

    def settings(content):
        dataset("arena.toml", open_arena(written("arena.toml", content).parent).settings, content)

    table = b"Title\nImageId,TrueLabel,TargetClass\n0,1,2\n1,2,3\n2,3,1\n"
    for name in ("set", "other", "photos"):
        (folder / name).mkdir()
        written(f"{name}/labels.csv", table)
        for number, picture in enumerate(PIXELS):
            written(f"{name}/{number}.png", encode(picture))
    long = inside("x" * 120)
    archives = [zipped(FILES, method) for method in (0, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)]
    archives += [tarred(long, format=form)[:7168] for form in (tarfile.GNU_FORMAT, tarfile.PAX_FORMAT)]
    archives += [tarred(FILES, f"w:{packing}") for packing in ("gz", "bz2", "xz")]
    toml = b'dataset = "set"\nimages = 2\nclasses = 3\nfirst_label = 1\nepsilons = [4]\nclass_names = ["a", "b", "c"]\n'
    arrays = {"images": PIXELS, "labels": [0, 1, 2], "class_names": list("abc"), "first_label": 0}
    (exif := Image.Exif())[0x0112] = 6
    photos = [saved(partial(Image.fromarray(~PIXELS[1]).save, format=name, exif=exif.tobytes())) for name in formats()]
    photos += [
        saved(partial(Image.fromarray(PIXELS[1, ..., 0] * np.uint16(9)).save, format=f)) for f in ("PNG", "TIFF")
    ]
    return {
        "archive": (archive, archives),
        "metadata": (metadata, [b'{"type": "attack", "entry_point": "run.sh", "weights": ["a/b"], "container": "c"}']),
        "requirements": (
            lambda content: read_requirements(Contents({"requirements.txt": store.blobs.put(content)}), store.blobs),
            [b'a[b]>=1.0,<2 ; python_version > "3" # c\nd==1 \\\n --hash=sha256:0\n'],
        ),
        "answers": (
            partial(read_answers, names=["000000.png", "000001.png"], finished=True),
            [b',file,label\n0,000000.png,"tensor(7)"\n1,/a/000001.png,1.0e+01\n'],
        ),
        "image": (
            lambda content: accept(content, encode(PIXELS[0]), THREATS["linf"], 4),
            [saved(partial(Image.fromarray(PIXELS[1]).save, format=name)) for name in FORMATS],
        ),
        "photo": (partial(dataset, "photos/0.png", Settings(dataset="photos", image_size=4)), photos),
        "labels": (partial(dataset, "other/labels.csv", Settings(dataset="other")), [table]),
        "names": (
            partial(dataset, "names.txt", Settings(dataset="set", class_names="names.txt")),
            [b"a\nb\nc\n", b"id,name\n1,a\n2,b\n3,c\n", b"CategoryId,CategoryName\n1,a\n2,b\n3,c\n"],
        ),
        "npz": (
            partial(dataset, "set.npz", Settings(dataset="set.npz")),
            [saved(partial(save, **arrays)) for save in (np.savez, np.savez_compressed)],
        ),
        "settings": (settings, [toml + b'[limits]\nmemory = "1G"\nseconds = 5\n[docker]\naliases = {a = "b"}\n']),
    }


def main(seconds, seed=0):
    warnings.simplefilter("ignore")
    dice, tries, seen, deadline = random.Random(seed), Counter(), set(), time.monotonic() + seconds
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder, open_store(Path(folder), write=True) as store:
        readers = list(targets(Path(folder), store).items())
        for _, (read, samples) in readers:
            list(map(read, samples))
        while (started := time.monotonic()) < deadline:
            name, (read, samples) = dice.choice(readers)
            content, finding = mutated(dice.choice(samples), dice), None
            tries[name] += 1
            try:
                with suppress(ArenaError, InvalidEntry, BadImage):
                    read(content)
            except Exception as error:
                frame = traceback.extract_tb(error.__traceback__)[-1]
                finding = f"{name}: {type(error).__name__} at {frame.filename}:{frame.lineno}"
            finding = finding or (time.monotonic() - started > SLOW_SECONDS and f"{name}: slow")
            if finding and finding not in seen:
                seen.add(finding)
                print(finding, repr(content)[:400], flush=True)
    print(dict(tries))
    return bool(seen)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
