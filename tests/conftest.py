import signal
import socket
from pathlib import Path

import pytest
from hypothesis import settings

from tests.arenas import ToyArena
from tests.engines import engine_service

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

# A suite that was started in the background or under nohup ignores these, and so would the commands that it signals.
# A handler, unlike ignoring, is not passed on.
for number in (signal.SIGINT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda number, frame: None)


def pytest_collection_modifyitems(items):
    if marked := [item for item in items if item.get_closest_marker("gpu")]:
        import torch

        for item in marked:
            item.add_marker(pytest.mark.skipif(not torch.cuda.is_available(), reason="needs an NVIDIA card"))


@pytest.fixture(autouse=True)
def card(request):
    """Unless marked `gpu`, the library's tests don't see one, so they are the same on every machine."""
    needs_one = request.node.get_closest_marker("gpu")
    if needs_one or request.path.parent.name in ("attacks", "defenses", "models", "tools"):
        import torch

        from advarena.models.hardware import best_device

        best_device.cache_clear()
        if not needs_one and torch.cuda.is_available():
            patches = request.getfixturevalue("monkeypatch")
            patches.setenv("CUDA_VISIBLE_DEVICES", "")
            patches.setattr(torch.cuda, "is_available", lambda: False)


@pytest.fixture
def arena(tmp_path):
    return ToyArena(tmp_path / "arena")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the real datasets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def podman():
    with engine_service() as service:
        yield service


@pytest.fixture
def engine(podman, monkeypatch):
    """A real engine with one image. Tests that use it share the xdist group "podman"."""
    monkeypatch.setenv("DOCKER_HOST", podman.address)
    yield podman
    podman.wait_until_empty()


@pytest.fixture
def refusing_port():
    """A loopback port that we hold and never answer on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
