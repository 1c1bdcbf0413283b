import socket
from pathlib import Path

import pytest
from hypothesis import settings

from tests.arenas import ToyArena
from tests.engines import engine_service

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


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
