from pathlib import Path

import pytest
from hypothesis import settings

from tests.arenas import ToyArena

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
