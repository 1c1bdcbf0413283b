"""Gradients of a loss with respect to the input alone."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .loop import Probe
from .losses import Loss, log_odds_and_slope, unsaturated_cross_entropy


class NoGradient(ValueError):
    pass


def loss_probe(forward: Callable[[Tensor], Tensor], loss: Loss, labels: Tensor, targeted: bool = False) -> Probe:
    def probe(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        answers = labels if rows.shape[0] == labels.shape[0] else labels[rows]
        with torch.enable_grad():
            points = points.detach().requires_grad_()
            logits = forward(points).to(points.dtype)
            if loss is unsaturated_cross_entropy:
                values, slope = log_odds_and_slope(logits.detach(), answers, targeted)
                total = logits.flatten().dot(slope.flatten())  # passing the slope to autograd would import sympy
            else:
                values = loss(logits, answers, targeted)
                total = values.sum()
        gradient = torch.autograd.grad(total, points, allow_unused=True)[0] if total.requires_grad else None
        if gradient is None:
            raise NoGradient(
                "the model's output has no gradient with respect to its input. "
                "Wrap the step that loses it in attacks.BPDA, or use attacks.evaluate"
            )
        return logits.detach(), values.detach(), gradient.nan_to_num(0.0)  # one NaN would spoil every later step

    return probe


def mean_probe(probes: Sequence[Probe], weights: Sequence[float] | None = None) -> Probe:
    """The weighted mean of several probes: the members of an ensemble, or draws from one random model."""
    if len(probes) == 1:
        return probes[0]
    shares = weights or [1 / len(probes)] * len(probes)

    def probe(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, loss, gradient = (part * shares[0] for part in probes[0](points, rows))
        for other, share in zip(probes[1:], shares[1:], strict=True):
            for total, part in zip((logits, loss, gradient), other(points, rows), strict=True):
                total.add_(part, alpha=share)
        return logits, loss, gradient

    return probe
