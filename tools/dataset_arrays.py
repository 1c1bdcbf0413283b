"""Arrays for the library, from any dataset that a round accepts."""

import gzip
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..harness.datasets import load_dataset
from ..harness.errors import ArenaError
from ..harness.hashing import shuffled
from ..harness.images import Pixels
from ..harness.settings import Settings

DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")


@dataclass(frozen=True)
class Arrays:
    """Classes count from 0 here, however the dataset numbers them."""

    pixels: Pixels
    labels: NDArray[np.int64]
    classes: int
    first_label: int = 0
    targets: NDArray[np.int64] | None = None


def load_arrays(settings: Settings) -> Arrays:
    """`images` takes the first so many, as papers do, unless that would leave out classes of a sorted set."""
    dataset = load_dataset(settings, Path.cwd())
    listing, first = dataset.listing, dataset.first_label
    count = len(listing.ids)
    is_sorted = sum(a != b for a, b in pairwise(listing.labels)) < len(set(listing.labels)) < count
    rows = sorted(shuffled("sample", count)[: settings.images]) if is_sorted else range(count)[: settings.images]
    targets = None if None in listing.targets else np.array(listing.targets)[rows] - first
    return Arrays(dataset.pixels(rows), np.array(listing.labels)[rows] - first, dataset.classes, first, targets)


def load_training_set(settings: Settings) -> Arrays:
    """As `load_arrays`, but `fashion` means its 60,000 training images, never the test images that rounds use."""
    if settings.dataset != "fashion":
        return load_arrays(settings)
    if not DEBIAN_FASHION.is_dir():
        raise ArenaError("Fashion-MNIST's training set is missing. Run: sudo apt-get install dataset-fashion-mnist")
    images = _read_idx("train-images-idx3-ubyte.gz", header=16).reshape(-1, 28, 28, 1)
    return Arrays(images, _read_idx("train-labels-idx1-ubyte.gz", header=8).astype(np.int64), 10)


def _read_idx(name: str, header: int) -> Pixels:
    return np.frombuffer(gzip.decompress((DEBIAN_FASHION / name).read_bytes()), np.uint8, offset=header)
