"""Gradients of a loss with respect to the input alone."""

from collections.abc import Callable

import torch
from torch import Tensor

from .loop import Probe
from .losses import Loss


def loss_probe(forward: Callable[[Tensor], Tensor], loss: Loss, labels: Tensor, targeted: bool = False) -> Probe:
    def probe(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with torch.enable_grad():
            points = points.detach().requires_grad_()
            logits = forward(points).float()
            values = loss(logits, labels[rows], targeted)
            (gradient,) = torch.autograd.grad(values.sum(), points)
        return logits.detach(), values.detach(), gradient.nan_to_num_(0.0)

    return probe
