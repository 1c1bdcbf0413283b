"""Settings that change during a run. Epochs count from 1."""

import math
from itertools import pairwise
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from .recipe import Recipe

LrSchedule = Literal[
    "one-cycle", "constant", "cosine", "rst-cosine", "piecewise", "linear", "onedrop", "multipledecay", "trades",
    "trades-fixed", "trades-epochs", "wrn", "rice",
]  # fmt: skip
Stages = list[tuple[float, float]]

LONG_RUN = 110  # GAIRAT's schedules have one form from this many epochs on, and another below


def parse_stages(name: str, text: str, epochs: int) -> Stages:
    """`0,51:1` is 0 from the start and 1 from epoch 51. `50%:1` is 1 from half of the epochs on."""

    def position(epoch: str) -> float:
        return float(epoch[:-1]) * epochs / 100 if epoch.endswith("%") else float(epoch or 0)

    try:
        parts = (part.rpartition(":") for part in text.split(","))
        stages = [(position(epoch), float(value)) for epoch, _, value in parts]
    except ValueError:
        stages = []
    is_ordered = all(a < b for (a, _), (b, _) in pairwise(stages))
    if not stages or not is_ordered or not all(0 <= number < math.inf for stage in stages for number in stage):
        raise ValueError(f"{name} must be a number, or EPOCH:NUMBER pairs with rising epochs and commas, not {text!r}")
    return stages


def stepped(stages: Stages, position: float) -> float:
    return next((value for start, value in reversed(stages) if position >= start), stages[0][1])


def ramped(stages: Stages, position: float) -> float:
    for (start, first), (end, last) in pairwise(stages):
        if start <= position < end:
            return first + (last - first) * (position - start) / (end - start)
    return stepped(stages, position)


def learning_rate(recipe: "Recipe", epoch: int, progress: float) -> float:
    """`progress` is the share of the whole run that is done."""
    epochs, share = recipe.epochs, epoch / recipe.epochs
    match recipe.lr_schedule:
        case "one-cycle":
            factor = ramped([(0, 0), (recipe.warm_up, 1), (1, 0)], progress)
        case "constant":
            factor = 1
        case "cosine":
            factor = (1 + math.cos(math.pi * progress)) / 2
        case "rst-cosine":
            factor = (1 + math.cos(math.pi * (epoch - 1) / epochs)) / 2
        case "piecewise" if epochs >= LONG_RUN:
            factor = stepped([(0, 1), (1 / 2, 0.1), (3 / 4, 0.01), (11 / 12, 0.005)], share)
        case "piecewise":
            factor = stepped([(0, 1), (0.3, 0.1), (0.6, 0.01)], share)
        case "linear":
            factor = ramped([(1 / 3, 1), (2 / 3, 0.1), (1, 0.01)], share)
        case "onedrop":
            factor = stepped([(0, 1), (100, 0.1)], epoch)
        case "multipledecay":
            factor = max(0, 1 - epoch // max(1, epochs // 10) / 10)
        case "trades":
            factor = stepped([(0, 1), (0.75, 0.1)], share)
        case "trades-fixed":
            factor = stepped([(0, 1), (0.75, 0.1), (0.9, 0.01), (1, 0.001)], share)
        case "trades-epochs":
            factor = stepped([(0, 1), (75, 0.1), (90, 0.01), (100, 0.001)], epoch)
        case "rice":
            factor = stepped([(0, 1), (0.5, 0.1), (0.75, 0.01)], progress)
        case "wrn":
            factor = stepped([(0, 1), (0.3, 0.2), (0.6, 0.04), (0.8, 0.008)], share)
    return recipe.peak_lr * factor


def gairat_lambda(recipe: "Recipe", epoch: int) -> float:
    if recipe.lam_schedule == "linear":
        return recipe.lam_max - epoch / recipe.epochs * (recipe.lam_max - recipe.lam)
    if recipe.lam_schedule == "piecewise":  # the published code never reaches the later stages
        drops: Stages = [(0, 0), (3 / 4, 1), (11 / 12, 1.5)] if recipe.epochs >= LONG_RUN else [(0, 0), (0.6, 2)]
        return recipe.lam - stepped(drops, epoch / recipe.epochs)
    return recipe.lam
