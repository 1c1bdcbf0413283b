"""The images of a run, and the order that they come in."""

import hashlib
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from .recipe import NEEDS_EXTRA, Recipe

Labelled = tuple[NDArray[np.uint8], NDArray[Any]]


@dataclass(frozen=True)
class Data:
    """8-bit NCHW images on the device. The first `labelled` have true labels; the extra ones follow."""

    pixels: Tensor
    labels: Tensor
    labelled: int
    held_out: tuple[Tensor, Tensor]
    digest: str


def check_arrays(images: NDArray[np.uint8], labels: NDArray[Any], classes: int, what: str = "") -> None:
    if not isinstance(images, np.ndarray) or not isinstance(labels, np.ndarray):
        raise ValueError(f"{what}images and labels must be NumPy arrays")
    if images.ndim != 4 or images.shape[3] not in (1, 3) or images.dtype != np.uint8 or not len(images):
        raise ValueError(f"expected uint8 {what}images of shape [N, H, W, C], not {images.dtype} {list(images.shape)}")
    if labels.shape != images.shape[:1] or labels.dtype.kind not in "ui":
        raise ValueError(f"expected {len(images)} integer {what}labels, not {labels.dtype} {list(labels.shape)}")
    if labels.min() < 0 or labels.max() >= classes:
        raise ValueError(f"{what}labels must run from 0 to {classes - 1}, not {labels.min()} to {labels.max()}")


def prepare(given: Labelled, extra: Labelled | None, classes: int, recipe: Recipe, device: torch.device) -> Data:
    images, labels = given
    check_arrays(images, labels, classes)
    if len(images) < 2:
        raise ValueError("training needs at least 2 images")
    generator = torch.Generator().manual_seed(recipe.seed)
    order = torch.randperm(len(images), generator=generator).numpy()
    held, kept = np.split(order, [min(recipe.held_out, len(images) // 10)])
    parts = [(images[kept], labels[kept])]
    if extra is not None:
        check_arrays(*extra, classes, "extra ")
        if extra[0].shape[1:] != images.shape[1:]:
            raise ValueError(f"the extra images have shape {extra[0].shape[1:]}, the others {images.shape[1:]}")
        sample = torch.randperm(len(extra[0]), generator=generator)[: recipe.extra_images].numpy()
        parts.append((extra[0][sample], extra[1][sample]) if recipe.extra_images else extra)
    elif recipe.method in NEEDS_EXTRA:
        raise ValueError(f"{recipe.method} needs extra, pseudo-labelled images. Without them it is the method trades.")

    pixels, answers = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    hasher = hashlib.sha256(f"{classes} {pixels.shape} {len(kept)}".encode())
    for array in (pixels, answers.astype(np.int64), images[held], labels[held].astype(np.int64)):
        hasher.update(np.ascontiguousarray(array).data)

    def tensors(pixels: NDArray[np.uint8], labels: NDArray[Any]) -> tuple[Tensor, Tensor]:
        return torch.from_numpy(pixels).to(device).permute(0, 3, 1, 2), torch.tensor(labels.astype(np.int64)).to(device)

    return Data(*tensors(pixels, answers), len(kept), tensors(images[held], labels[held]), hasher.hexdigest())


def batch_shape(data: Data, recipe: Recipe) -> tuple[int, int]:
    """Batches in an epoch, and their size. None is short, which would give batch norm poor statistics."""
    size = min(recipe.batch_size, len(data.pixels))
    return max(1, (recipe.epoch_size or data.labelled) // size), size


def epoch_batches(data: Data, recipe: Recipe, generator: torch.Generator) -> Tensor:
    """Rows of `data` for each batch. Labelled images come in a fresh order; extra ones are drawn with replacement."""
    count, size = batch_shape(data, recipe)
    total = len(data.pixels)
    walked = total if recipe.extra_share < 0 else data.labelled
    drawn = int(size * recipe.extra_share) if total > walked else 0
    laps = -(-count * (size - drawn) // walked)
    order = torch.cat([torch.randperm(walked, generator=generator) for _ in range(laps)])
    batches = []
    for rows in order.split(size - drawn)[:count]:
        if drawn:  # shuffled, so that each process's share of the batch has both kinds
            rows = torch.cat([rows, torch.randint(walked, total, (drawn,), generator=generator)])
            rows = rows[torch.randperm(size, generator=generator)]
        batches.append(rows)
    return torch.stack(batches).to(data.pixels.device)
