"""The training loop."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from ...models import Classifier, Spec, build
from ...models.hardware import best_device, has_native_bf16
from .augment import shift_and_flip
from .methods import METHODS
from .recipe import Recipe

WARM_UP_SHARE = 0.25


def train(
    images: NDArray[np.uint8],
    labels: NDArray[np.int64],
    classes: int,
    recipe: Recipe,
    on_step: Callable[[int, int, float], None] | None = None,
) -> Classifier:
    """Train a new network on 8-bit NHWC images with labels from 0. `on_step` gets steps done, steps in all, loss."""
    _check(images, labels, classes, recipe)
    device = best_device()
    pixels = torch.tensor(images, device=device).permute(0, 3, 1, 2)
    answers = torch.tensor(labels, device=device).long()
    batch_size = min(recipe.batch_size, len(pixels))
    steps_per_epoch = len(pixels) // batch_size  # a short last batch would give batch norm poor statistics
    total = recipe.epochs * steps_per_epoch

    with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
        torch.manual_seed(recipe.seed)
        model = build(Spec(recipe.architecture, classes, images.shape[3], images.shape[1:3], (0.5,), (0.25,)))
        model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = torch.optim.SGD(model.parameters(), recipe.lr, 0.9, weight_decay=recipe.weight_decay, nesterov=True)
        for step in range(total):
            if step % steps_per_epoch == 0:
                batches = iter(torch.randperm(len(pixels), device=device).split(batch_size))
            rows = next(batches)
            batch = shift_and_flip(pixels[rows], recipe.shift, recipe.flip) / 255
            with torch.autocast(device.type, torch.bfloat16, enabled=has_native_bf16(device)):
                loss = METHODS[recipe.method](model, batch, answers[rows], recipe)
            if not loss.isfinite():
                raise ValueError(f"training diverged at step {step + 1}; lower the learning rate from {recipe.lr}")
            optimiser.param_groups[0]["lr"] = recipe.lr * _one_cycle((step + 0.5) / total)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            if on_step:
                on_step(step + 1, total, loss.item())
    return model.cpu().eval()


def _one_cycle(progress: float) -> float:
    return min(progress / WARM_UP_SHARE, (1 - progress) / (1 - WARM_UP_SHARE))


def _check(images: NDArray[np.uint8], labels: NDArray[np.int64], classes: int, recipe: Recipe) -> None:
    if recipe.method not in METHODS:
        raise ValueError(f"unknown method {recipe.method!r}; choose from {', '.join(METHODS)}")
    if images.ndim != 4 or images.dtype != np.uint8 or not len(images):
        raise ValueError(f"expected uint8 images of shape [N, H, W, C], not {images.dtype} {list(images.shape)}")
    if labels.shape != images.shape[:1]:
        raise ValueError(f"expected {len(images)} labels, not shape {list(labels.shape)}")
    if labels.min() < 0 or labels.max() >= classes:
        raise ValueError(f"labels must run from 0 to {classes - 1}, not {labels.min()} to {labels.max()}")
