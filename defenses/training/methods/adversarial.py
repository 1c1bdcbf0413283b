"""Methods that minimise cross-entropy on attacked images."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from ....attacks.norms import NORMS
from ..recipe import Recipe
from ..schedules import gairat_lambda, parse_stages, stepped
from .batch import LossOfNetwork, TrainingBatch, label_loss_on
from .inner import climb, frozen


def standard(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> LossOfNetwork:
    return label_loss_on(batch.images, batch, recipe)


def madry(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> LossOfNetwork:
    return _attacked(model, batch, recipe, friendly=False, reweigh=False)


def fast_fgsm(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> LossOfNetwork:
    """Wong et al. 2020. Unlike the others, it leaves batch norm live for the attack too."""
    return label_loss_on(climb(model, batch, recipe)[0], batch, recipe)


def n_fgsm(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> LossOfNetwork:
    """de Jorge et al. 2022: the step is taken from a noisy image, and is not brought back towards the clean one."""
    radius = recipe.noise_scale * batch.share_of_eps(recipe) * recipe.eps
    noisy = NORMS[recipe.norm].random_start(batch.images, radius, None).clamp_(0, 1)
    return label_loss_on(climb(model, replace(batch, images=noisy), recipe, start=noisy)[0], batch, recipe)


def fat(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> LossOfNetwork:
    """Zhang et al. 2020: the attack stops soon after it succeeds."""
    return _attacked(model, batch, recipe, friendly=True, reweigh=False)


def gairat(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> LossOfNetwork:
    """Zhang et al. 2021: images that fall sooner weigh more."""
    return _attacked(model, batch, recipe, friendly=False, reweigh=True)


def gair_fat(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> LossOfNetwork:
    return _attacked(model, batch, recipe, friendly=True, reweigh=True)


def gairat_weights(kappa: Tensor, steps: int, weighting: str, lam: float) -> Tensor:
    if weighting == "discrete":
        return (steps + 1 - kappa) / (steps + 1)
    half = steps // 2
    nearness = lam + 5 * (half - kappa) / half
    # (1 + tanh u) / 2 is the sigmoid of 2u, which doesn't round to 0 for a batch of guarded images.
    return torch.sigmoid(2 * nearness if weighting == "tanh" else nearness)


def _attacked(
    model: nn.Module, batch: TrainingBatch, recipe: Recipe, *, friendly: bool, reweigh: bool
) -> LossOfNetwork:
    tau = stepped(parse_stages("tau", recipe.tau, recipe.epochs), batch.epoch) if friendly else None
    with frozen(model, batch, recipe) as forward:
        adversarial, kappa = climb(forward, batch, recipe, tau=tau)
    weights = None
    if reweigh and batch.epoch >= recipe.first_reweighted_epoch:
        weights = gairat_weights(kappa, recipe.attack_steps, recipe.weighting, gairat_lambda(recipe, batch.epoch))
    return label_loss_on(adversarial, batch, recipe, weights)
