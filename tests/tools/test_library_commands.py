import json
import shutil
import signal
import subprocess

import numpy as np
import pytest

from tests.arenas import ADVARENA, advarena
from tests.engines import wait_for
from tests.nets import bright_halves


@pytest.fixture
def folder(tmp_path):
    for seed, name in enumerate(("train", "test", "pool")):
        images, labels = bright_halves(100, seed)
        np.savez(tmp_path / f"{name}.npz", images=images, labels=labels + 1)
    return tmp_path


def test_from_a_pool_to_certificates(folder):
    def run(command):
        return advarena(*command.split(), cwd=folder).stdout

    run("pseudo-label pool.npz --labelled train.npz --test test.npz --per-class 30 --batch-size 10 --out extra.npz")
    with np.load(folder / "extra.npz") as extra:
        assert (extra["labels"] == extra["pool_rows"] % 2 + 1).all() and len(extra["images"]) == 60
    small = "--architecture convnet-16 --epochs 3 --epoch-size 200 --batch-size 20 --shift 0"
    run(f"train train.npz --preset rst-stab {small} --extra extra.npz --out net.safetensors")

    report = json.loads(run("certify net.safetensors --dataset test.npz --images 10 --draws 200 --json --curve c.svg"))
    assert all(row["predicted"] == row["label"] and row["radius"] > 0.2 for row in report["images"])
    assert (report["curve"][0]["accuracy"], report["curve"][-1]["accuracy"]) == (1, 0) and (folder / "c.svg").exists()
    options = "--pt-data ori_neigh --pt-method adv --adv-dir na --neigh-method untargeted --pt-iter 1 --rounds 1"
    report = json.loads(
        run(f"post-train net.safetensors --dataset test.npz --training-set train.npz --images 2 {options} --json")
    )
    assert report["correct"][-1]["worst_case"] == 2


def test_train_survives_a_kill(folder):
    command = [ADVARENA, "train", "train.npz", "--method", "gairat", "--lambda", "-1", "--epochs", "30", "--out", "net"]
    advarena(*command[1:], cwd=folder)
    undisturbed = (folder / "net.run" / "last.safetensors").read_bytes()
    assert "exists" in advarena(*command[1:], cwd=folder, code=1).stderr
    (folder / "net").unlink()
    shutil.rmtree(folder / "net.run")

    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("epoch 3:"))
        process.kill()
    assert process.returncode == -signal.SIGKILL
    log = advarena(*command[1:], cwd=folder).stderr
    assert "epoch 3:" not in log and "epoch 30:" in log
    assert (folder / "net.run" / "last.safetensors").read_bytes() == undisturbed


def test_evaluate_survives_a_kill(folder):
    command = ["evaluate", "fashion/madry-small", "--eps", "0.1", "--images", "40", "--json"]
    with subprocess.Popen([ADVARENA, *command, "--resume", "state"], cwd=folder, stdout=subprocess.DEVNULL) as process:
        wait_for((folder / "state").exists, "no progress was saved")
        process.kill()
    assert process.returncode == -signal.SIGKILL
    resumed, whole = (json.loads(advarena(*command, *more, cwd=folder).stdout) for more in (["--resume", "state"], []))
    assert resumed["robust"] == whole["robust"] and not list(folder.glob(".*"))
