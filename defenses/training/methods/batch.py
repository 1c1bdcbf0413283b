"""What a method is given, and the label term that all of them share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from ..recipe import Recipe
from ..schedules import parse_stages, ramped

Forward = Callable[[Tensor], Tensor]
LossOfNetwork = Callable[[Forward], Tensor]  # on images that are already attacked, so it can be tried on other weights


@dataclass(frozen=True)
class TrainingBatch:
    images: Tensor
    labels: Tensor
    epoch: int = 1
    is_extra: Tensor | None = None
    memory: dict[str, Any] = field(default_factory=dict)  # shared by the batches of one epoch

    def share_of_eps(self, recipe: Recipe) -> float:
        return ramped(parse_stages("eps_ramp", recipe.eps_ramp, recipe.epochs), self.epoch)


def label_loss(logits: Tensor, batch: TrainingBatch, recipe: Recipe, weights: Tensor | None = None) -> Tensor:
    """Cross-entropy, as a weighted mean."""
    logits = logits.float()
    losses = F.cross_entropy(logits, batch.labels, reduction="none", label_smoothing=recipe.label_smoothing)
    if recipe.loss_power:  # generalised cross-entropy (Zhang and Sabuncu 2018), which tends to the usual one at 0
        losses = -torch.expm1(-recipe.loss_power * losses) / recipe.loss_power
    weights = torch.ones_like(losses) if weights is None else weights
    loss = logits.new_zeros(())
    if batch.is_extra is not None:
        weights = weights * torch.where(batch.is_extra, recipe.extra_weight, 1.0)
        if recipe.entropy_weight:
            entropy = -(logits.softmax(1) * logits.log_softmax(1)).sum(1)
            loss = recipe.entropy_weight * (entropy * batch.is_extra).sum() / batch.is_extra.sum().clamp(min=1)
    return loss + (weights * losses).sum() / weights.sum().clamp(min=torch.finfo(weights.dtype).tiny)


def label_loss_on(images: Tensor, batch: TrainingBatch, recipe: Recipe, weights: Tensor | None = None) -> LossOfNetwork:
    return lambda network: label_loss(network(images), batch, recipe, weights)
