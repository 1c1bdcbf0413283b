"""The training loop."""

import copy
import warnings
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from time import monotonic
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from ...models import Classifier, load
from ...models.hardware import reusing_memory
from ...models.own.opening import is_own, untrained
from .data import Labelled, batch_shape, prepare
from .learner import Learner
from .processes import join_team
from .recipe import Recipe
from .run_folder import Progress, RunFolder
from .validation import Epoch, accuracies, has_collapsed, is_best

MOST_ROLLBACKS = 3


def train(
    images: NDArray[np.uint8],
    labels: NDArray[Any],
    classes: int,
    recipe: Recipe,
    *,
    extra: Labelled | None = None,
    start: nn.Module | None = None,
    class_names: Sequence[str] | None = None,
    folder: str | Path | None = None,
    overwrite: bool = False,
    command: str = "",
    on_step: Callable[[int, int, float], None] = lambda done, total, loss: None,
    on_epoch: Callable[[Epoch], None] = lambda epoch: None,
    warn: Callable[[str], None] = warnings.warn,
) -> Classifier:
    """Train a new network on 8-bit NHWC images with labels from 0, and return its best epoch.

    `extra` is pseudo-labelled images and their labels. `start` is any module to go on from, in place of `recipe.init`;
    a copy is trained, which is the result's `network`. The run is kept in `folder`, and goes on from what is there. A
    different run there is an error, unless you `overwrite` it.
    """
    if class_names is not None and len(class_names) != classes:
        raise ValueError(f"there are {classes} classes, but {len(class_names)} class names")
    with ExitStack() as stack:
        team = stack.enter_context(join_team())
        stack.enter_context(torch.random.fork_rng(devices=[team.device] if team.device.type == "cuda" else []))
        stack.enter_context(reusing_memory())
        data = prepare((images, labels), extra, classes, recipe, team.device)
        learner = Learner(data, classes, recipe, team, _starting_model(start, recipe, data.pixels.shape[1:], classes))
        learner.result.class_names = class_names or learner.result.class_names
        is_keeper = team.rank == 0
        kept = RunFolder(Path(folder), recipe, data.digest, learner.result, command) if folder and is_keeper else None
        stored = team.from_leader(lambda: kept and stack.enter_context(kept.claimed(overwrite)))
        progress = stored or Progress(learner.state())
        learner.restore(progress.learner)
        count, _ = batch_shape(data, recipe)

        while (epoch := len(progress.history) + 1) <= recipe.epochs:
            current, started, losses = _strengthened(recipe, progress.rollbacks), monotonic(), []
            for loss in learner.run_epoch(epoch, current):
                losses.append(loss)
                on_step((epoch - 1) * count + len(losses), recipe.epochs * count, loss)
            scores = team.from_leader(partial(accuracies, learner.result, *data.held_out, recipe))
            lr = learner.optimisers[0].param_groups[0]["lr"]
            latest = Epoch(epoch, fmean(losses), lr, current.attack_steps, monotonic() - started, *scores)

            if has_collapsed(latest, progress.history, data.held_out[1], recipe):
                news = f"Catastrophic overfitting in epoch {epoch}: held-out robustness fell to {latest.robust:.1%}."
                if progress.rollbacks == MOST_ROLLBACKS:
                    warn(f"{news} Stopping, with the best epoch before it.")
                    break
                progress.rollbacks += 1
                learner.restore(progress.learner)
                warn(f"{news} Rolling it back, and going on with {2 * current.attack_steps} attack steps.")
                continue
            leads = is_best(latest, progress.history, data.held_out[1], recipe)
            progress.history.append(latest)
            progress.learner = learner.state()
            if leads:
                progress.best = copy.deepcopy(learner.result.state_dict())
            if kept:
                kept.write(progress, leads)
            on_epoch(latest)

    learner.result.load_state_dict(progress.best)
    learner.result.zero_grad()
    return learner.result.cpu().eval()


def _starting_model(start: nn.Module | None, recipe: Recipe, shape: Sequence[int], classes: int) -> Classifier | None:
    """None for a new network of ours."""
    own = recipe.architecture if is_own(recipe.architecture) else None
    if isinstance(start, Classifier):
        return start
    if start is None and recipe.init:
        return load(recipe.init, own, image_shape=shape)
    source = own if start is None else start
    return None if source is None else untrained(source, shape, classes, recipe.seed)


def _strengthened(recipe: Recipe, rollbacks: int) -> Recipe:
    """Each rollback doubles the inner attack's steps."""
    if not rollbacks:
        return recipe
    steps = recipe.attack_steps * 2**rollbacks
    return replace(
        recipe, steps=steps, step_size=min(recipe.attack_step_size, 1.5 * recipe.eps / steps), attack_start="random"
    )
