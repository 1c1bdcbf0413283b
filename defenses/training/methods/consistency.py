"""Methods that keep the prediction on a changed image near that on the clean one. That term needs no label."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....attacks.losses import confident_margin
from ..recipe import Recipe
from .batch import Forward, LossOfNetwork, TrainingBatch, label_loss, label_loss_on
from .inner import climb, frozen

NUDGE = 0.001  # the divergence has no gradient at the clean image itself


def divergence(logits: Tensor, clean_logits: Tensor, targeted: bool = False) -> Tensor:
    """KL(clean || other) for each image. Gradients flow through both."""
    other, clean = logits.float().log_softmax(1), clean_logits.float().log_softmax(1)
    return F.kl_div(other, clean, reduction="none", log_target=True).sum(1)


def trades(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> LossOfNetwork:
    """Zhang et al. 2019. With extra, pseudo-labelled images it is RST_adv (Carmon et al. 2019)."""
    if not recipe.beta:
        return _consistent(batch, recipe, [])
    with frozen(model, batch, recipe) as forward:
        adversarial, _ = _most_divergent(forward, batch, recipe)
    return _consistent(batch, recipe, [(adversarial, 1.0)])


def gair_rst(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> LossOfNetwork:
    """Images that fall soon keep TRADES's point; guarded ones get a margin attack's instead."""
    if batch.epoch < recipe.first_reweighted_epoch or recipe.lam > 10:
        return trades(model, batch, recipe)
    with frozen(model, batch, recipe) as forward:
        divergent, kappa = _most_divergent(forward, batch, recipe)
        by_margin, _ = climb(forward, batch, recipe, loss=confident_margin, start=_nudged(batch.images))
    weights = (1 + torch.tanh(recipe.lam + recipe.attack_steps / 2 - kappa)) / 2
    return _consistent(batch, recipe, [(divergent, weights), (by_margin, 1 - weights)])


def stability(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> LossOfNetwork:
    """RST_stab, which trains a model for randomised smoothing."""
    return _consistent(batch, recipe, [(_noisy(batch.images, recipe.sigma), 1.0)] if recipe.beta else [])


def noise(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> LossOfNetwork:
    return label_loss_on(_noisy(batch.images, recipe.sigma), batch, recipe)


def _consistent(batch: TrainingBatch, recipe: Recipe, others: list[tuple[Tensor, Tensor | float]]) -> LossOfNetwork:
    def loss(network: Forward) -> Tensor:
        # One pass for each version, the clean one last, so that each has its own batch statistics, as published.
        changed = [(network(images), weights) for images, weights in others]
        clean = network(batch.images)
        drift = sum((weights * divergence(logits, clean)).mean() for logits, weights in changed)
        return label_loss(clean, batch, recipe) + recipe.beta * drift

    return loss


def _most_divergent(forward: Forward, batch: TrainingBatch, recipe: Recipe) -> tuple[Tensor, Tensor]:
    with torch.no_grad():
        clean = forward(batch.images)
    return climb(forward, batch, recipe, loss=divergence, aims=clean, start=_nudged(batch.images))


def _nudged(images: Tensor) -> Tensor:
    return images + NUDGE * torch.randn_like(images)


def _noisy(images: Tensor, sigma: float) -> Tensor:
    return (images + sigma * torch.randn_like(images)).clamp_(0, 1)
