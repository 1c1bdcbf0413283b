"""One pass over a pool, keeping the most confident images of each class."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from time import monotonic

import numpy as np
import safetensors.numpy
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ... import models
from ...attacks.losses import unsaturated_cross_entropy
from ...models.checkpoints import write_whole
from ...models.hardware import best_device
from ...models.precision import true_fp32
from .pool import Pixels, Pool, Rows

SAVE_SECONDS = 30


@dataclass
class Shortlist:
    rows: Rows
    classes: NDArray[np.int64]
    confidence: NDArray[np.float32]
    scanned: NDArray[np.int64]  # one number


def logits_of(model: nn.Module, pixels: Pixels) -> Tensor:
    return models.logits(model, torch.tensor(pixels).permute(0, 3, 1, 2) / 255)


def fingerprints(pixels: Pixels) -> list[bytes]:
    return [hashlib.blake2b(picture.tobytes(), digest_size=16).digest() for picture in pixels]


def nearness_to(test: Pixels) -> Callable[[Pixels], NDArray[np.float32]]:
    """A function that gives each image's L2 distance, on [0, 1] pixels, to the nearest test image."""

    def flat(pixels: Pixels) -> Tensor:  # centred, which keeps the rounding of the matrix product small
        return torch.tensor(pixels, device=best_device()).flatten(1) / 255 - 0.5

    known = flat(test)

    def distances(pixels: Pixels) -> NDArray[np.float32]:
        with true_fp32(known.device):
            return torch.cat([torch.cdist(part, known).amin(1) for part in flat(pixels).split(1024)]).cpu().numpy()

    return distances


def select(
    pool: Pool,
    model: nn.Module,
    classes: int,
    per_class: int,
    is_allowed: Callable[[Pixels], NDArray[np.bool_]],
    saved: Path | None,
    on_progress: Callable[[int, int], None],
) -> Shortlist:
    """Outputs past `classes` mean "none of these". Memory grows with `per_class`, not with the pool."""
    best = Shortlist(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(1, np.int64))
    if saved and saved.exists():
        best = Shortlist(**safetensors.numpy.load_file(saved))
    saved_at = monotonic()
    for rows, pixels in pool.chunks(range(int(best.scanned[0]), pool.count)):
        logits = logits_of(model, pixels).float()
        chosen = logits.argmax(1)
        # Log odds rank as probabilities do, without rounding to 1.
        confidence = -unsaturated_cross_entropy(logits, chosen, False).numpy()
        bars = np.array([*_bars(best, classes, per_class), np.inf])
        entering = np.flatnonzero(confidence > bars[chosen.clamp(max=classes).numpy()])
        if len(entering):  # the search for copies costs as much as the network, so only these few get it
            entering = entering[is_allowed(pixels[entering])]
            _admit(best, rows[entering], chosen.numpy()[entering], confidence[entering], per_class)
        best.scanned = rows[-1:] + 1
        if saved and (monotonic() - saved_at > SAVE_SECONDS or best.scanned == pool.count):
            write_whole(saved, safetensors.numpy.save(vars(best)))
            saved_at = monotonic()
        on_progress(int(best.scanned[0]), pool.count)
    return best


def _bars(best: Shortlist, classes: int, per_class: int) -> NDArray[np.float64]:
    """What an image must beat to enter each class's list."""
    lowest = np.full(classes, np.inf)
    np.minimum.at(lowest, best.classes, best.confidence.astype(np.float64))
    return np.where(np.bincount(best.classes, minlength=classes) < per_class, -np.inf, lowest)


def _admit(best: Shortlist, rows: Rows, classes: Rows, confidence: NDArray[np.float32], per_class: int) -> None:
    rows, classes = np.concatenate([best.rows, rows]), np.concatenate([best.classes, classes])
    confidence = np.concatenate([best.confidence, confidence])
    order = np.lexsort((-confidence, classes))
    place_in_class = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
    keep = order[place_in_class < per_class]
    best.rows, best.classes, best.confidence = rows[keep], classes[keep], confidence[keep]
