"""Judging an epoch on the held-out images."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ... import attacks, models
from .recipe import REWEIGHTED, UNDER_NOISE, WITHOUT_ATTACK, Recipe

ATTACK_STEPS = 10
CHANCE_SPREADS = 3  # a smaller fall could be luck on a small held-out set


@dataclass(frozen=True)
class Epoch:
    """A line of the log. `robust` is under PGD, or under the noise that the method trains for."""

    epoch: int
    loss: float
    lr: float
    steps: int
    seconds: float
    clean: float | None
    robust: float | None


def accuracies(model: nn.Module, pixels: Tensor, labels: Tensor, recipe: Recipe) -> tuple[float | None, float | None]:
    if not len(labels):
        return None, None
    images = pixels / 255
    correct = models.predict(model, images) == labels
    clean = correct.sum().item() / len(labels)
    if recipe.method == "standard":
        return clean, None
    if recipe.method in UNDER_NOISE:
        noise = torch.randn(images.shape, generator=torch.Generator().manual_seed(recipe.seed))
        changed = images + recipe.sigma * noise.to(images.device)
        return clean, (models.predict(model, changed) == labels).sum().item() / len(labels)
    # Both, since a network learns to mislead the attack that it is trained on, and reweighting misleads cross-entropy.
    standing, answers = images[correct], labels[correct]
    for loss in ("margin", "ce"):
        if len(answers):
            changed = attacks.pgd(
                model,
                standing,
                answers,
                eps=recipe.eps,
                norm=recipe.norm,
                steps=ATTACK_STEPS,
                loss=loss,
                stop_early=True,
            )
            holds = models.predict(model, changed) == answers
            standing, answers = standing[holds], answers[holds]
    return clean, len(answers) / len(labels)


def is_best(latest: Epoch, history: list[Epoch], labels: Tensor, recipe: Recipe) -> bool:
    if recipe.method in REWEIGHTED and latest.epoch >= recipe.first_reweighted_epoch:
        # Or whoever asks for GAIRAT could be handed its burn-in, which is another method.
        history = [earlier for earlier in history if earlier.epoch >= recipe.first_reweighted_epoch]
    return all(_merit(latest, labels) >= _merit(earlier, labels) for earlier in history)


def has_collapsed(latest: Epoch, history: list[Epoch], labels: Tensor, recipe: Recipe) -> bool:
    """Catastrophic overfitting: the network has learnt to beat a weak inner attack and no other."""
    if recipe.method in WITHOUT_ATTACK or not history or latest.robust is None:
        return False
    luck = CHANCE_SPREADS * (0.5 / len(labels)) ** 0.5
    reached = max(_merit(earlier, labels) for earlier in history)
    return reached > _guessing(labels) + luck / 2 and reached - latest.robust > max(recipe.collapse, luck)


def _merit(epoch: Epoch, labels: Tensor) -> float:
    """A network that gives one class to everything is robust on that class, and worth nothing."""
    if epoch.clean is None or epoch.clean <= _guessing(labels):
        return 0.0
    return epoch.clean if epoch.robust is None else epoch.robust


def _guessing(labels: Tensor) -> float:
    return int(labels.bincount().max()) / len(labels)
