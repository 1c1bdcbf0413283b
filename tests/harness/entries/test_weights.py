"""The `weights` key, against a stand-in for the hub on loopback."""

import hashlib
import os
import shutil

import pytest
import safetensors.torch
import timm
import torch

from tests.arenas import advarena
from tests.servers import serving

DEFENSE = """
import sys, timm
net = timm.create_model("test_resnet.r160_in1k", pretrained=True)
print("bias", float(net.fc.bias.sum()))
"""


@pytest.fixture
def hub(tmp_path):
    net = timm.create_model("test_resnet")
    torch.nn.init.constant_(net.fc.bias, 0.25)
    files = {"model.safetensors": safetensors.torch.save(net.state_dict()), "config.json": b"{}"}
    requests = []

    def answer(request):
        requests.append((request.path, request.headers["Authorization"]))
        content = files.get(request.path.rpartition("/")[2], b"")
        size = 5 * 2**30 if "huge" in request.path and request.path.endswith(".safetensors") else len(content)
        headers = {"X-Repo-Commit": "a" * 40, "ETag": hashlib.sha256(content).hexdigest(), "Content-Length": size}
        return 404 if "absent" in request.path or not content else 200, headers, content

    with serving(answer) as address:
        settings = {"HF_ENDPOINT": address, "HF_HOME": str(tmp_path / "hub")}
        yield os.environ | settings | {"HF_TOKEN": "organiser", "HF_HUB_OFFLINE": "0"}, requests


def test_timm_finds_the_named_weights_and_a_rerun_needs_no_hub(arena, hub):
    environment, requests = hub
    arena.configure(seconds=120, memory="2G")
    arena.entry("timm", "defense", DEFENSE, weights=["timm/test_resnet.r160_in1k"])
    arena.run(env=environment)
    assert "bias 250.0" in arena.logs("timm")
    assert not any(token for _, token in requests)

    requests.clear()
    assert arena.run(env=environment) == 0 and not requests


def test_absent_and_oversized_models_make_an_entry_invalid(arena, hub):
    for name in ("absent", "huge"):
        arena.entry(name, "defense", "", weights=[f"someone/{name}"])
    shown = advarena("run", arena.root, env=hub[0]).stdout
    assert arena.verdicts() == {"absent": "invalid", "huge": "invalid"}
    assert "no public someone/absent" in shown and "larger than 4G" in shown


def test_a_damaged_file_in_the_hub_clients_cache_is_fetched_again(arena, hub, tmp_path):
    arena.entry("named", "defense", "", weights=["timm/test_resnet.r160_in1k"])
    arena.run(env=hub[0])
    (cached,) = (tmp_path / "hub").rglob("model.safetensors")
    cached.write_bytes(bytes(cached.stat().st_size))
    shutil.rmtree(arena.root / ".arena" / "files")
    assert arena.run(env=hub[0]) == 0  # other weights would be another job
