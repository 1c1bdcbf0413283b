"""Arrays for the library, from any dataset that a round accepts."""

import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ...harness.arena.settings import Settings
from ...harness.common.hashing import shuffled
from ...harness.common.text import printable
from ...harness.common.writing import replacing
from ...harness.datasets import load_dataset, load_like
from ...harness.datasets.public import Split

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Arrays:
    """Classes count from 0 here, however the dataset numbers them."""

    pixels: NDArray[Any]  # NHWC and 8-bit, or floats in [0, 1] if they were read exactly
    labels: NDArray[np.int64]
    classes: int
    first_label: int = 0
    targets: NDArray[np.int64] | None = None
    class_names: tuple[str, ...] | None = None  # None if the classes have only numbers
    first_label_is_guessed: bool = False  # nobody stated it, and no label 0 settles it

    def about_classes(self) -> dict[str, Any]:
        """The arrays that give an .npz these classes, where its labels count from `first_label`."""
        return {"first_label": self.first_label} | ({"class_names": self.class_names} if self.class_names else {})


def load_arrays(settings: Settings, split: Split = "test", *, like: Arrays | None = None, exact: bool = True) -> Arrays:
    """`images` takes the first so many, as papers do, unless that would leave out classes of a sorted set.

    Test images that were saved as floats stay so if `exact`. The classes are numbered as those of `like`, if given.
    """
    root = Path.cwd()
    dataset = load_like(like, settings, root, split) if like else load_dataset(settings, root, split)
    listing, first = dataset.listing, dataset.first_label
    count = len(listing.ids)
    is_sorted = sum(a != b for a, b in pairwise(listing.labels)) < len(set(listing.labels)) < count
    rows = sorted(shuffled("sample", count, settings.images)) if is_sorted else range(count)[: settings.images]
    pixels = dataset.pictures.stacked(rows, exact=exact and split == "test")
    say(dataset.notes)
    targets = None if None in listing.targets else np.array(listing.targets)[rows] - first
    labels, names = np.array(listing.labels)[rows] - first, tuple(dataset.class_names or ()) or None
    return Arrays(pixels, labels, dataset.classes, first, targets, names, dataset.first_label_is_guessed)


def say(notes: list[str]) -> None:
    for note in notes:
        print(printable(note), file=sys.stderr)


def as_images(pixels: NDArray[Any]) -> Tensor:
    import torch

    images = torch.tensor(pixels).permute(0, 3, 1, 2).contiguous()
    return images if images.is_floating_point() else images / 255


def save_arrays(path: Path, **arrays: Any) -> None:
    """An .npz file that is there whole or not at all."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as file:
        np.savez(file, **arrays)
