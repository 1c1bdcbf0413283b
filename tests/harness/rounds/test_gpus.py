"""Rounds with a card: a mock of the driver for what we decide, and a real card for what CUDA needs."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from advarena.harness import api
from advarena.harness.entries import preloading
from advarena.harness.runtime.library import package_folder
from advarena.harness.sandbox import cgroups, cuda, gpus
from advarena.harness.sandbox.gpus import Gpu
from tests.arenas import advarena
from tests.engines import IMAGE

G = 2**30
SOUND = "GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"
SPAN = 'echo SEEN $(date +%s.%N; sleep 0.7; date +%s.%N) "[${!name}]"; cp $1/*.png $2'


@pytest.fixture
def driver(tmp_path):
    """The environment of an organiser whose driver is found by LD_LIBRARY_PATH alone."""
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    (folder := tmp_path / "driver").mkdir()
    (folder / "marker").touch()
    source = Path(__file__).with_name("driver.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", source], check=True, umask=0o022)
    return os.environ | {"LD_LIBRARY_PATH": str(folder), "CUDA_VISIBLE_DEVICES": "0"}


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_jobs_take_turns_on_a_card_while_others_use_the_cores(arena, driver):
    arena.configure(tables="gpu = 1")
    for name in "ab":
        arena.script(name, "attack", f"name=CUDA_VISIBLE_DEVICES; {SPAN}; ls $LD_LIBRARY_PATH # {name}")
    arena.script("c", "attack", f"name=$(echo PHQN_IVFVOYR_QRIVPRF | tr N-ZA-M A-Z); {SPAN}")  # names no card
    arena.run("--jobs", 2, env=driver)
    a, b, c = (re.search(r"SEEN (\S+) (\S+) \[(.*)]", arena.logs(name)).groups() for name in "abc")
    assert (a[2], b[2], c[2]) == (SOUND, SOUND, "")
    assert float(a[1]) < float(b[0]) and float(c[0]) < float(b[0])
    log = arena.logs("a")
    assert f"gpu 1 of Mock ({SOUND})" in log and "libcuda.so.1" in log and "marker" not in log

    arena.configure(tables="gpu = 0")
    assert arena.run(env=driver) == 2


@pytest.mark.parametrize(
    ("chosen", "script", "cause"),
    [
        ("", "nvidia-smi", 'CUDA error 100 (no device), with CUDA_VISIBLE_DEVICES=""'),
        ("1", "nvidia-smi", "bbbb) does not work inside the sandbox: cuDevicePrimaryCtxRetain gives CUDA error 46"),
        ("0", "import torch", "does not work inside the sandbox: torch "),
    ],
)
def test_a_card_that_does_not_work_is_our_fault_before_any_job(arena, driver, chosen, script, cause):
    arena.configure(tables="gpu = 0.5")
    (arena.entry if "import" in script else arena.script)("a", "attack", script)
    said = advarena("run", arena.root, code=1, env=driver | {"CUDA_VISIBLE_DEVICES": chosen}).stderr
    assert cause in " ".join(said.split()) and "gpu = 0" in said and not arena.rounds()


@pytest.mark.parametrize("survives_a_fork", [True, False])
def test_a_job_on_a_card_starts_warm_only_where_that_is_proven(arena, driver, monkeypatch, request, survives_a_fork):
    for name in ("LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.setenv(name, driver[name])
    gpus.usable_gpus.cache_clear()
    request.addfinalizer(gpus.usable_gpus.cache_clear)
    monkeypatch.setattr(preloading, "BASE", ("PIL.Image",))
    if not survives_a_fork:
        monkeypatch.setattr(cuda, "SCRIPT", cuda.SCRIPT + "assert 'PIL.Image' not in sys.modules")
    arena.configure(tables="gpu = 0.5")
    arena.defense("d", then="def unused(): import torch")
    assert api.run(arena.root)[0]["clean_accuracy"] == 1
    log = arena.logs("d")
    assert "gpu 0.5 of Mock" in log and ("start warm" in log) == survives_a_fork


@pytest.mark.parametrize(
    ("share", "side", "sizes", "cores", "expected"),
    [
        (None, 28, [80], 16, ""),
        (None, 224, [2], 16, ""),  # a display card
        (None, 224, [8], 16, "aa"),
        (None, 224, [8], 64, ""),
        (None, 224, [80, 2], 4, "aa"),
        (None, 224, [8, 12], 16, "ababb"),
        (0, 224, [80], 16, ""),
        (1, 28, [2, 80], 16, "ab"),
        (0.3, 28, [80], 16, "aaa"),
        (0.1, 28, [80], 16, "a" * 10),
    ],
)
def test_how_many_jobs_each_card_takes(monkeypatch, share, side, sizes, cores, expected):
    cards = [Gpu(name, memory=size * G) for name, size in zip("ab", sizes, strict=False)]
    monkeypatch.setattr(gpus, "usable_gpus", lambda: cards)
    monkeypatch.setattr(gpus, "seems_to_have_a_card", lambda: True)
    chosen = gpus.choose_gpus(gpus.share_for(share, (side, side, 3), 1000), cores, print)
    assert "".join(gpu.uuid for gpu in chosen) == expected


def test_a_card_is_given_by_its_uuid_whatever_its_number(tmp_path, monkeypatch):
    for name in ("nvidia0", "nvidia3", "nvidiactl", "nvidia-uvm", "nvidia-caps"):
        (tmp_path / name).touch()
    for bus, uuid, minor in (("01", "GPU-a", 3), ("02", "GPU-b", 0)):
        (tmp_path / bus).mkdir()
        (tmp_path / bus / "information").write_text(f"GPU UUID: \t {uuid}\nDevice Minor: \t {minor}\n")
    monkeypatch.setattr(gpus, "DEVICES", tmp_path)
    monkeypatch.setattr(gpus, "BOARDS", tmp_path)
    assert [path.name for path in gpus.devices_of(Gpu("GPU-a", "GPU-a"))] == ["nvidia3", "nvidiactl", "nvidia-uvm"]
    assert {path.name for path in gpus.devices_of(Gpu("MIG-c", "GPU-b"))} > {"nvidia0", "nvidia-caps"}


@pytest.mark.xdist_group("podman")
def test_an_engine_that_gives_no_card_is_our_fault(arena, driver, engine):
    arena.configure(tables=f'gpu = 1\n[docker]\nimages = ["{IMAGE}"]')
    arena.entry("a", "attack", "pass", container=IMAGE)
    advarena("run", arena.root, code=1, env=driver | {"DOCKER_HOST": engine.address})
    assert not arena.rounds()


ON_THE_CARD = """
from advarena.submissions import kit
import torch{more}

def classify(batch):
    print("on", batch.images.device, "GPU-" + str(torch.cuda.get_device_properties(0).uuid))
    try:
        torch.empty(int(torch.cuda.mem_get_info()[1] * 0.6), dtype=torch.uint8, device="cuda")
    except torch.OutOfMemoryError:
        print("kept to its share")
    red = torch.conv2d(batch.images, torch.eye(3, device="cuda")[:1, :, None, None])[:, 0, 0, 0]
    return (red * 255 / 40).round().long() - 1

kit.defend(classify)
"""


@pytest.mark.gpu
@pytest.mark.parametrize("has_cgroups", [True, False])
def test_entries_compute_on_a_real_card_warm_and_cold(arena, monkeypatch, has_cgroups):
    if not has_cgroups:
        monkeypatch.setattr(cgroups, "usable_parent", lambda: None)
    arena.configure(60, "8G", "gpu = 0.25")
    starts = {"warm": "", "timm": ", timm", "cold": ", os; os.environ"}
    for name, more in starts.items():
        arena.entry(name, "defense", ON_THE_CARD.format(more=more))
    shutil.copytree(package_folder("submissions") / "baselines" / "noise", arena.submissions / "noise")
    rows = api.run(arena.root)
    assert [row["clean_accuracy"] for row in rows if row["kind"] == "defense"] == [1, 1, 1], api.verdicts(arena.root)
    for name in starts:
        log = arena.logs(name)
        assert (
            set(re.findall(r"on cuda:0 (\S+)", log)) == set(re.findall(r"gpu 0.25 of .*?\((GPU-\S+)\)", log)) != set()
        )
        assert "kept to its share" in log and ("start warm" in log) == (name != "cold"), log
    assert "gpu " not in arena.logs("noise")
