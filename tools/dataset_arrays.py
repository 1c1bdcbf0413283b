"""Arrays for the library, from any dataset that a round accepts."""

import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..harness.datasets import load_dataset
from ..harness.errors import ArenaError
from ..harness.images import Pixels
from ..harness.settings import Settings

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


def load_arrays(settings: Settings) -> tuple[Pixels, NDArray[np.int64], int]:
    """NHWC pixels, labels counted from 0, and the number of classes. `images` takes the first so many."""
    dataset = load_dataset(settings, Path.cwd())
    rows = range(len(dataset.listing.ids))[: settings.images]
    return dataset.pixels(rows), np.array(dataset.listing.labels[: len(rows)]) - dataset.first_label, dataset.classes


def load_training_set(settings: Settings) -> tuple[Pixels, NDArray[np.int64], int]:
    """As `load_arrays`, but `fashion` means its 60,000 training images, never the test images that rounds use."""
    if settings.dataset != "fashion":
        return load_arrays(settings)
    if not DEBIAN_FASHION.is_dir():
        raise ArenaError("Fashion-MNIST's training set is missing. Run: sudo apt-get install dataset-fashion-mnist")
    images = _read_idx("train-images-idx3-ubyte.gz", header=16).reshape(-1, 28, 28, 1)
    return images, _read_idx("train-labels-idx1-ubyte.gz", header=8).astype(np.int64), 10


def _read_idx(name: str, header: int) -> Pixels:
    return np.frombuffer(gzip.decompress((DEBIAN_FASHION / name).read_bytes()), np.uint8, offset=header)
