"""Arrays for the library, from any dataset that a round accepts."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...harness.datasets import load_dataset
from ...harness.hashing import shuffled
from ...harness.images import Pixels
from ...harness.public_data import Split
from ...harness.settings import Settings
from ...harness.writing import replacing

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Arrays:
    """Classes count from 0 here, however the dataset numbers them."""

    pixels: Pixels
    labels: NDArray[np.int64]
    classes: int
    first_label: int = 0
    targets: NDArray[np.int64] | None = None


def load_arrays(settings: Settings, split: Split = "test") -> Arrays:
    """`images` takes the first so many, as papers do, unless that would leave out classes of a sorted set."""
    dataset = load_dataset(settings, Path.cwd(), split)
    listing, first = dataset.listing, dataset.first_label
    count = len(listing.ids)
    is_sorted = sum(a != b for a, b in pairwise(listing.labels)) < len(set(listing.labels)) < count
    rows = sorted(shuffled("sample", count)[: settings.images]) if is_sorted else range(count)[: settings.images]
    targets = None if None in listing.targets else np.array(listing.targets)[rows] - first
    return Arrays(dataset.pixels(rows), np.array(listing.labels)[rows] - first, dataset.classes, first, targets)


def as_images(pixels: Pixels) -> "Tensor":
    import torch

    return torch.tensor(pixels).permute(0, 3, 1, 2).contiguous() / 255


def save_arrays(path: Path, **arrays: Any) -> None:
    """An .npz file that is there whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        np.savez(file, **arrays)
