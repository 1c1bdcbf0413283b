"""The package as users get it: built from a git URL into a wheel, and run far from the checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.arenas import write_entry

ROOT = Path(__file__).parents[2]
PACKAGES = ("attacks", "defenses", "harness", "models", "submissions", "tools")

pytestmark = pytest.mark.xdist_group("installed")


def call(*command, cwd=None):
    done = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    source = tmp_path_factory.mktemp("source")
    for name in call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, source / name)
    (write_entry(source / "submissions" / "dropped", "attack", "") / "__init__.py").touch()
    call("git", "init", "-q", cwd=source)
    call("git", "add", "--force", ".", cwd=source)
    call("git", "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "Snapshot", cwd=source)
    return source


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-cache-dir", "-w", folder, f"git+file://{source}")
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_every_module_and_no_dropped_entry(source, wheel):
    files = [path for package in PACKAGES for path in (source / package).rglob("*") if path.is_file()]
    expected = {f"advarena/{path.relative_to(source)}" for path in files if "dropped" not in path.parts}
    expected.remove("advarena/tools/install-system-packages.sh")
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name} == expected


def test_the_demo_runs_from_the_wheel_and_its_labels_stay_hidden(wheel, tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    python, advarena = (tmp_path / "venv" / "bin" / name for name in ("python", "advarena"))
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    (site,) = (tmp_path / "venv").glob("lib/python*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))  # spares a second copy of torch
    labels = site / "advarena/harness/datasets/fashion.npz"
    assert labels.exists()

    call(advarena, "demo", cwd=tmp_path)
    arena = tmp_path / "advarena-demo"
    assert {row["verdict"] for row in json.loads(call(advarena, "status", arena, "--json"))} == {"ok"}
    tables = json.loads(call(advarena, "score", arena, "--json"))
    rows = {row["entry"].removeprefix("baselines/"): row for kind in tables["teams"] for row in tables[kind]}
    assert rows["fgsm"]["low"] > rows["noop"]["high"] and rows["iterative-ensemble"]["low"] > rows["noise"]["high"]
    assert rows["targeted-iterative"]["score"] > rows["targeted-step"]["score"]
    assert min(rows[name]["low"] for name in ("adversarially-trained", "detector-vote")) > rows["plain"]["high"]
    assert (
        rows["transfer"]["low"] > rows["noise"]["high"]
        and rows["targeted-transfer"]["low"] > rows["targeted-step"]["score"]
    )
    assert rows["plain"]["clean_accuracy"] > 0.88

    write_entry(arena / "submissions" / "spy", "attack", f"echo sees $(ls {site}/advarena).", "run.sh")
    call(advarena, "run", arena)
    assert "sees ." in call(advarena, "logs", "spy", arena)
