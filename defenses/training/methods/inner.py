"""The attacks inside training, on the same loop as all others."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import torch
from torch import Tensor, nn

from ....attacks.fast_path import FastPath
from ....attacks.gradients import loss_probe
from ....attacks.loop import Ball, Iterate, ascend
from ....attacks.losses import Loss, named
from ....attacks.norms import LINF, NORMS
from ....attacks.victim import quickest_form
from ....models.calling import call
from ....models.inference import evaluating
from ..recipe import Recipe
from .batch import Forward, TrainingBatch


@contextmanager
def frozen(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> Iterator[Forward]:
    """The model in eval mode, so that an attack neither uses nor changes the batch statistics."""
    with evaluating(model):
        forward = batch.memory.get("shortcut")
        if isinstance(forward, FastPath):
            forward.thaw()
        elif forward is None and recipe.precision == "auto":
            forward = quickest_form(model, list(model.parameters()), batch.images, recipe.attack_steps)
            batch.memory["shortcut"] = forward
            if isinstance(forward, FastPath):
                with torch.no_grad():  # the first pass only learns which layers to fold, and one image will do for that
                    forward(batch.images[:1])
        yield forward or partial(call, model)
    torch.clear_autocast_cache()  # or an older torch would train on weights that it cast without a gradient


def climb(
    forward: Forward,
    batch: TrainingBatch,
    recipe: Recipe,
    *,
    loss: Loss | None = None,
    aims: Tensor | None = None,
    start: Tensor | None = None,
    tau: float | None = None,
) -> tuple[Tensor, Tensor]:
    """The last iterates, and kappa: how many iterates before them were classified correctly.

    `aims` replace the labels in the loss. With `tau`, an image stops at its mistake number tau + 1, as in FAT.
    """
    images, share, norm = batch.images, batch.share_of_eps(recipe), NORMS[recipe.norm]
    eps, size = share * recipe.eps, share * recipe.attack_step_size
    kappa = torch.zeros_like(batch.labels)

    def count(current: Iterate) -> Tensor:
        rows, most = current.rows, torch.inf if tau is None else tau
        goes_on = current.step - kappa[rows] <= most  # on a GPU, an image that has stopped stays in the batch
        kappa[rows] += goes_on & (current.logits.argmax(1) == batch.labels[rows])
        return current.step + 1 - kappa[rows] > most

    def move(current: Iterate, ball: Ball) -> Tensor:
        points = norm.step(current.points, current.gradient, size)
        return points.add_(torch.randn_like(points), alpha=recipe.omega) if tau is not None and recipe.omega else points

    if start is None:
        offset = batch.memory.get("offset", 0)
        start = norm.random_start(images, eps, None) if recipe.attack_start == "random" else images + offset
    ball = _box(images, eps, recipe.attack_steps) if norm is LINF else Ball.around(images, eps, norm)
    probe = loss_probe(forward, loss or named(recipe.attack_loss), batch.labels if aims is None else aims)
    adversarial = ascend(probe, move, start, ball, recipe.attack_steps, count, shrink=False).clamp_(0, 1)
    if recipe.attack_start == "previous":
        offset = adversarial - images
        batch.memory.setdefault("offset", offset).copy_(offset)  # in place, where a recorded step finds it
    return adversarial, kappa


def _box(images: Tensor, eps: float, steps: int) -> Ball:
    low, high = images - eps, images + eps  # here the last bit doesn't matter
    # A single step is clipped only afterwards. From a clipped start it takes every black pixel to a corner, as plain
    # FGSM does, and the network learns to beat that alone.
    return Ball(low.clamp_(min=0), high.clamp_(max=1)) if steps > 1 else Ball(low, high)
