"""`advarena run` against the serial runner."""

import json
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from ...harness.arena import open_arena
from ...harness.common.errors import HarnessError
from ...harness.common.images import Pixels
from ...harness.rounds.showing import open_round
from ...harness.runtime.library import package_folder
from .common import Row, timed
from .serial_runner import run_serially
from .workloads import CLASSIFY, PEER, PGD, write_entry

EPSILON, BATCH_SIZE = 16, 1000
RESNET = ["timm/resnet18.a1_in1k"]
PEER_CALLS = {"fgsm": "FGSM(net, eps)", "iterative-ensemble": "BIM(net, eps, eps / 4, 10)"}


def small_entries(work: Path, entries: int, count: int, entry_point: str) -> Iterator[Row]:
    pixels = np.random.default_rng(0).integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
    pictures = _write_arena(work, pixels, batches=-(-count // BATCH_SIZE))
    write = partial(write_entry, entry_point=entry_point)
    attacks = [write(work / f"submissions/attack{n}", "attack", n, PGD) for n in range(entries)]
    defenses = [write(work / f"submissions/defense{n}", "defense", n, CLASSIFY) for n in range(entries)]
    serial = timed(partial(run_serially, attacks, defenses, pictures, EPSILON, work / "serial"))[1]
    yield _row("from an empty store", _run(work), serial)
    # The runner would need longer with more entries, so holding it to its first time flatters it.
    for kind, body in (("attack", PGD), ("defense", CLASSIFY)):
        write(work / f"submissions/new-{kind}", kind, entries, body)
        yield _row(f"one more {kind}", _run(work), serial)
    yield _row("nothing changed", _run(work), serial)


def heavy_entries(work: Path, photos: Pixels) -> Iterator[Row]:
    """One job at a time, so that all but the jobs' own time is the harness's."""
    _write_arena(work, photos)
    for kind, body in (("attack", PGD), ("defense", CLASSIFY)):
        write_entry(work / "submissions" / kind, kind, 0, body, RESNET)
    _run(work, "--dry-run")  # fetches the weights
    ours = _run(work, "--jobs", "1")
    own = sum(play.result.seconds for play in open_round(open_arena(work)).require_matches().plays)
    yield _row("heavy entries, against their own time", ours, own)


def baselines(work: Path, photos: Pixels) -> Iterator[Row]:
    """Attacks alone. The round has two batches, so that it too can use two cores."""
    pictures, peers = _write_arena(work, photos, batches=2), []
    for name, call in PEER_CALLS.items():
        entry = shutil.copytree(package_folder("submissions") / "baselines" / name, work / "submissions" / name)
        metadata = json.loads((entry / "metadata.json").read_text())
        (entry / "metadata.json").write_text(json.dumps(metadata | {"weights": metadata["imagenet_weights"]}))
        peers.append(write_entry(work / name, "attack", 0, PEER.format(call=call), metadata["imagenet_weights"]))
    _run(work, "--dry-run")
    serial = timed(partial(run_serially, peers, [], pictures, EPSILON, work / "serial"))[1]
    yield _row("baselines, against torchattacks", _run(work), serial)


def _write_arena(work: Path, pixels: Pixels, batches: int = 1) -> Path:
    (pictures := work / "images").mkdir(parents=True)
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(pictures / f"{number}.png")
    rows = (f"{number},{number % 10}\n" for number in range(len(pixels)))
    (pictures / "labels.csv").write_text("".join(["ImageId,TrueLabel\n", *rows]))
    batch_size = -(-len(pixels) // batches)
    (work / "arena.toml").write_text(f'dataset = "images"\nepsilons = [{EPSILON}]\nbatch_size = {batch_size}\n')
    return pictures


def _run(arena: Path, *options: str) -> float:
    command = [sys.executable, "-m", "advarena.tools", "run", str(arena), *options]
    done, seconds = timed(partial(subprocess.run, command, capture_output=True, text=True, check=False))
    if done.returncode or "Entries that failed" in done.stdout:
        raise HarnessError(f"the round went wrong:\n{done.stdout}{done.stderr}")
    return seconds


def _row(work: str, ours: float, peer: float) -> Row:
    return {"work": work, "ours": round(ours, 2), "peer": round(peer, 2), "speed-up": round(peer / ours, 2)}
