"""FILE.py:CLASS wherever a command takes a model."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from advarena import models
from advarena.harness.common.errors import ArenaError
from advarena.tools.cli.app import app
from advarena.tools.datasets.arrays import as_images
from tests.nets import bright_halves
from tests.own_networks import project

NET = "nets/net.py:Net"
TRAIN = "train data.npz --epochs 2 --batch-size 10 --lr 0.02"
BARE = f"{NET} --weights bare.pt --mean 0.5 --std 0.25"


def run(command):
    done = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.fixture(autouse=True)
def trained(tmp_path, monkeypatch):
    monkeypatch.chdir(project(tmp_path))
    images, labels = bright_halves(60)
    np.savez("data.npz", images=images, labels=labels, class_names=["up", "down"])
    np.savez("swapped.npz", images=images, labels=1 - labels, class_names=["down", "up"])
    run(f"{TRAIN} --architecture {NET} --mean 0.5 --std 0.25 --out net.safetensors")
    model = models.load(NET, weights="net.safetensors")
    assert (model.spec.mean, model.class_names) == ([0.5], ("up", "down"))
    torch.save({"state_dict": model.network.state_dict()}, "bare.pt")


def test_it_is_evaluated_certified_and_tuned():
    for model, data in ((BARE, "data"), (f"{NET}+net.safetensors", "swapped")):
        report = json.loads(run(f"evaluate {model} --dataset {data}.npz --images 6 --attack pgd --eps 0.6 --json"))
        assert (report["clean"]["correct"], report["robust"]["correct"]) == (6, 0)
    report = json.loads(run(f"certify {BARE} --dataset data.npz --images 4 --draws 100 --json"))
    assert all(row["predicted"] == row["label"] for row in report["images"])
    quick = "--training-set data.npz --images 1 --pt-iter 1 --pt-batch 2 --rounds 1 --att-iter 1 --json"
    assert json.loads(run(f"post-train {BARE} --dataset data.npz {quick}"))["correct"][-1]["worst_case"] == 1

    run(f"{TRAIN} --init {BARE} --lr-schedule constant --out one")
    run(f"{TRAIN} --architecture {BARE} --lr-schedule constant --out other")
    one, other, start = (
        models.load(NET, weights=name).network.head.weight for name in ("one", "other", "net.safetensors")
    )
    assert one.equal(other) and 0 < (one - start).norm() < start.norm() / 2
    for options, cause in {
        f"--init {NET} --weights net.safetensors --lr-schedule constant --out one.safetensors": "init was bare.pt",
        "--init net.safetensors --out more": "code runs only if you name it",
        "--weights bare.pt --out more": "needs the network",
        f"--architecture {NET} --normalise data --out more": "state --mean and --std",
    }.items():
        with pytest.raises(ArenaError, match=cause):
            run(f"{TRAIN} {options}")


def test_its_entry_stands_alone_and_answers_as_the_arena_counts(tmp_path, monkeypatch):
    (tmp_path / "arena.toml").write_text('dataset = "swapped.npz"\nimages = 32')
    run(f"new defense me/own --model {NET} --weights net.safetensors")
    shutil.rmtree("nets")
    (tmp_path / "settings.py").unlink()
    monkeypatch.chdir("submissions/me/own")
    (name,) = json.loads(Path("metadata.json").read_text())["models"]
    images, labels = bright_halves(20, seed=1)
    assert models.predict(models.load(name), as_images(images)).tolist() == (1 - labels).tolist()
