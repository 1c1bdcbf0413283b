"""Every GPU test and benchmark, with nothing to download. Random weights and pixels take as long as real ones."""

import os
import subprocess
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import timm
import torch

from ... import models
from ...harness.arena.settings import Settings
from ...harness.common.errors import ArenaError
from ..datasets.arrays import Arrays, as_images, load_arrays
from . import evaluation, gradients, training
from .common import Row

CHECKOUT = Path(__file__).resolve().parents[2]
MOST_WORKERS, WORKER_BYTES = 12, 3 * 2**30
RACE_SECONDS = 0.2
TRAINING_IMAGES = 51_200


def card() -> str:
    if not torch.cuda.is_available():
        raise ArenaError(f"torch {torch.__version__} finds no NVIDIA card; `nvidia-smi` shows whether the driver does")
    return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"


def pass_tests() -> bool:
    """Those marked `gpu`. Their report goes to standard error."""
    if not ((CHECKOUT / "tests" / "gpu").is_dir() and find_spec("xdist")):
        raise ArenaError("the tests need a checkout, installed with: pip install -e '.[dev]'. Or pass --no-tests")
    workers = max(1, min(MOST_WORKERS, len(os.sched_getaffinity(0)), torch.cuda.mem_get_info()[0] // WORKER_BYTES))
    command = [sys.executable, "-m", "pytest", "-q", "-m", "gpu", "-n", str(workers), "--dist", "loadgroup", *_files()]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    return not subprocess.run(command, cwd=CHECKOUT, env=environment, stdout=sys.stderr).returncode


def _files() -> list[str]:
    """Collecting the others would need the whole suite's packages."""
    return [str(path) for path in sorted((CHECKOUT / "tests").rglob("test_*.py")) if "mark.gpu" in path.read_text()]


def tables() -> Iterator[tuple[str, Iterator[Row]]]:
    fashion = load_arrays(Settings(images=256))
    images, labels = as_images(fashion.pixels), torch.tensor(fashion.labels)
    yield "Gradient attacks", gradients.with_mean(_races(images))
    generator = np.random.default_rng(0)
    pixels = generator.integers(256, size=(TRAINING_IMAGES, 32, 32, 3), dtype=np.uint8)
    noise = Arrays(pixels, generator.integers(10, size=len(pixels)), 10)
    yield "Seconds for an epoch of ResNet-18", training.compare(noise, "resnet-18", steps=10, repeats=1)
    yield "Evaluation", evaluation.compare(models.load("fashion/madry").cuda(), images.cuda(), labels.cuda(), 0.1)


def _races(fashion: torch.Tensor) -> Iterator[Row]:
    torch.manual_seed(0)
    small, photos = torch.rand(256, 3, 32, 32), torch.rand(64, 3, 224, 224)
    cases = {
        "fashion/standard": (models.load("fashion/standard"), fashion, 8, (1, 16, 256)),
        "resnet-18": (models.build("resnet-18"), small, 1, (1, 16, 256)),
        "wrn-28-10": (models.build("wrn-28-10"), small, 1, (1, 16, 256)),
        "resnet50": (timm.create_model("resnet50", zero_init_last=False), photos, 1, (1, 16, 64)),
    }
    for name, (model, pool, levels, batch_sizes) in cases.items():
        yield from gradients.races(name, model.eval(), pool, levels / 255, batch_sizes, RACE_SECONDS)
