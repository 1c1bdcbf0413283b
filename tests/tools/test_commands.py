import json
import os
import subprocess
from pathlib import Path

import numpy as np
import torch

from advarena import models
from advarena.harness.arena import open_arena
from advarena.harness.arena.settings import Settings
from tests.arenas import advarena


def test_init_makes_an_arena_once(tmp_path):
    advarena("init", tmp_path / "new")
    assert open_arena(tmp_path / "new").settings == Settings(limits={"seconds": 30})
    assert (tmp_path / "new/submissions/baselines/fgsm/attack.py").exists()
    assert "already" in advarena("init", tmp_path / "new", code=1).stderr
    assert "FAIL" not in advarena("doctor", tmp_path / "new").stdout


def test_init_fits_the_baselines_to_the_dataset(tmp_path):
    for classes in (3, 1000):
        np.savez(tmp_path / f"{classes}.npz", images=np.zeros((2, 4, 4), np.uint8), labels=[0, classes - 1])
        advarena("init", f"arena{classes}", "--dataset", f"{classes}.npz", cwd=tmp_path)
    assert {path.name for path in tmp_path.glob("arena3/submissions/baselines/*")} == {"noise", "noop"}
    assert open_arena(tmp_path / "arena3").settings.dataset == "../3.npz"
    metadata = json.loads((tmp_path / "arena1000/submissions/baselines/plain/metadata.json").read_text())
    assert metadata["weights"] == ["timm/resnet18.a1_in1k"] and "models" not in metadata


def test_a_folder_that_is_no_arena_is_explained(tmp_path):
    assert "advarena init" in advarena("run", tmp_path, code=1).stderr


def test_doctor_fails_without_bubblewrap(tmp_path):
    assert "apt-get install bubblewrap" in advarena("doctor", code=1, cwd=tmp_path, env={"PATH": "/nowhere"}).stdout


def test_a_round_never_imports_torch(arena):
    arena.defense("plain")
    for command in (["--help"], ["run"], ["status"], ["score"]):
        imports = advarena(*command, cwd=arena.root, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "typer" in imports and "torch" not in imports


def test_train_writes_a_model_that_loads_and_keeps_an_old_one(arena, tmp_path):
    out = tmp_path / "net.safetensors"
    advarena("train", arena.data, "--out", out, "--epochs", "150", "--lr", "0.02", "--architecture", "fast-mnist")
    images = torch.zeros(4, 3, 8, 8)
    images[:, 0] = (torch.arange(1, 5) * 40 / 255).view(4, 1, 1)
    assert models.predict(models.load(out), images).tolist() == [0, 1, 2, 3]
    assert "--overwrite" in advarena("train", arena.data, "--out", out, code=1).stderr


def test_set_up_without_rights_prints_one_command(tmp_path):
    for name, body in {"python": "", "git": "", "apt-get": "exit 9", "id": "echo 1000", "sudo": "exit 1"}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}")
        (tmp_path / name).chmod(0o755)
    script = Path(__file__).parents[2] / "tools" / "install-system-packages.sh"
    done = subprocess.run(["/bin/sh", script, "python"], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert done.returncode == 1 and "apt-get install -y bubblewrap'" in done.stderr


def test_evaluate_reports_what_its_saved_images_show(tmp_path):
    options = ["fashion/madry-small", "--images", "40", "--eps", "16/255", "--resume", tmp_path / "progress"]
    summary = json.loads(advarena("evaluate", *options, "--save", tmp_path / "out.npz", "--json").stdout)
    saved = np.load(tmp_path / "out.npz")
    predicted = models.predict(models.load("fashion/madry-small"), torch.tensor(saved["images"]).permute(0, 3, 1, 2))
    assert ((predicted.numpy() == saved["labels"]) == saved["robust"]).all()
    assert 0 < summary["robust"]["correct"] == saved["robust"].sum() < summary["clean"]["correct"]
    assert f"{summary['robust']['accuracy']:.1%}" in advarena("evaluate", *options).stdout
    assert "another model, data or settings" in advarena("evaluate", *options, "--seed", "1", code=1).stderr


def test_benchmarks_run_both_sides(arena):
    nets = ["--surrogate", "fashion/standard", "--victim", "fashion/madry"]
    rows = json.loads(advarena("benchmark", "transfer", arena.data, *nets, "--seconds", "0.02", "--json").stdout)
    assert [row["attack"].split(",")[0] for row in rows] == ["transfer", "torchattacks"]
    assert all(0 <= row["fashion/madry"] <= row["images"] == 12 for row in rows)
