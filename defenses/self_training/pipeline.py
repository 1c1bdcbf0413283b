"""The steps in order: train a selection model, pick from the pool, train a labeller, label."""

import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ...attacks.checks import check_counts
from ...attacks.evaluation.state import fingerprint
from ...models.moving import copy_on_best_device
from ..training.data import check_arrays
from ..training.loop import train
from ..training.recipe import Recipe
from .pool import Pixels, Pool, Rows
from .selection import fingerprints, logits_of, nearness_to, select

COPY_DISTANCE_PER_VALUE = 2000 / 255 / math.sqrt(3 * 32 * 32)  # the paper's, scaled with the image's size
NEGATIVES_WEIGHT = 0.1
DEFAULT_RECIPE = Recipe()


@dataclass(frozen=True)
class PseudoLabelled:
    images: Pixels
    labels: NDArray[np.int64]
    rows: Rows  # in the pool


def pseudo_label(
    pool: Pool | Pixels,
    images: Pixels,
    labels: NDArray[Any],
    classes: int,
    *,
    test: Pixels,
    per_class: int = 50_000,
    copy_distance: float | None = None,
    negatives: Rows | None = None,
    selector: nn.Module | Recipe = DEFAULT_RECIPE,
    labeller: nn.Module | Recipe = DEFAULT_RECIPE,
    folder: str | Path | None = None,
    on_progress: Callable[[str, int, int], None] = lambda stage, done, total: None,
) -> PseudoLabelled:
    """Pick and label pool images, leaving out copies of `images` and all within `copy_distance` of a `test` image.

    `negatives` are rows of the pool that show none of the classes. A selection model learns them as one more class;
    with neither them nor a trained `selector`, the labeller selects too. In a `folder`, every step resumes.
    """
    pool = pool if isinstance(pool, Pool) else Pool.of(pool)
    check_arrays(images, labels, classes)
    check_counts(per_class=per_class)
    if not pool.count:
        raise ValueError("the pool holds no images")
    for what, sample in (("pool", pool.read(np.zeros(1, np.int64))), ("test", test)):
        if sample.shape[1:] != images.shape[1:] or sample.dtype != np.uint8 or not len(sample):
            raise ValueError(f"the {what} images must be uint8 of shape {images.shape[1:]}, not {sample.shape[1:]}")
    if negatives is not None and not (len(negatives) and negatives.min() >= 0 and negatives.max() < pool.count):
        raise ValueError(f"negatives must be some rows of the pool, from 0 to {pool.count - 1}")

    def trained(name: str, recipe: Recipe, extra: Pixels | None = None) -> nn.Module:
        return train(
            images,
            labels,
            classes + (extra is not None),
            recipe,
            extra=None if extra is None else (extra, np.full(len(extra), classes)),
            folder=folder and Path(folder) / name,
            on_step=lambda done, total, loss: on_progress(f"training the {name}", done, total),
        )

    labeller = trained("labeller", labeller) if isinstance(labeller, Recipe) else labeller
    if isinstance(selector, Recipe) and negatives is not None:
        recipe = replace(selector, extra_weight=NEGATIVES_WEIGHT)
        selector = trained("selector", recipe, pool.gather(np.unique(negatives)))
    selector = labeller if isinstance(selector, Recipe) else selector
    for name, model in (("labeller", labeller), ("selector", selector)):
        if (outputs := logits_of(model, images[:1]).shape[1]) < classes:
            raise ValueError(f"the {name} has {outputs} outputs, but there are {classes} classes")
    first = torch.tensor(images[:1]).permute(0, 3, 1, 2) / 255
    labeller, selector = copy_on_best_device(labeller, first), copy_on_best_device(selector, first)

    if copy_distance is None:
        copy_distance = COPY_DISTANCE_PER_VALUE * math.sqrt(images[0].size)
    distance, known = nearness_to(test), set(fingerprints(images)) | set(fingerprints(test))

    def is_allowed(pixels: Pixels) -> NDArray[np.bool_]:
        is_new: NDArray[np.bool_] = np.array([mark not in known for mark in fingerprints(pixels)])
        return is_new & (distance(pixels) > copy_distance)

    saved = None
    if folder and pool.identity:
        copies = hashlib.sha256(b"".join(sorted(known))).hexdigest()
        scan = fingerprint(
            selector, torch.tensor(test), torch.zeros(0), pool.identity, per_class, copy_distance, copies
        )
        saved = Path(folder) / f"scan-{scan[:16]}.safetensors"
    best = select(pool, selector, classes, per_class, is_allowed, saved, partial(on_progress, "scanning the pool"))
    if not len(best.rows):
        raise ValueError(
            f"no pool image is left: each is a labelled one, within {copy_distance:.3g} of a test image, or of no class"
        )
    rows = np.sort(best.rows)
    picked = pool.gather(rows)
    answers = [logits_of(labeller, part)[:, :classes].argmax(1) for _, part in Pool.of(picked).chunks(range(len(rows)))]
    return PseudoLabelled(picked, torch.cat(answers).numpy(), rows)
