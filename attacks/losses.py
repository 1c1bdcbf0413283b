"""Per-image losses that an attack climbs. `targeted` is applied here and nowhere else."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

Loss = Callable[[Tensor, Tensor, bool], Tensor]  # logits, labels, targeted


def cross_entropy(logits: Tensor, labels: Tensor, targeted: bool, smoothing: float = 0.0) -> Tensor:
    return _aimed(F.cross_entropy(logits, labels, reduction="none", label_smoothing=smoothing), targeted)


def unsaturated_cross_entropy(logits: Tensor, labels: Tensor, targeted: bool) -> Tensor:
    """The log odds against the label. Its gradient points the way of cross-entropy's, but never underflows."""
    return log_odds_and_slope(logits, labels, targeted)[0]


def log_odds_and_slope(logits: Tensor, labels: Tensor, targeted: bool) -> tuple[Tensor, Tensor]:
    """That loss with its gradient in closed form: on a small network, autograd's would be a fifth of a whole step."""
    column = labels.unsqueeze(1)
    rivals = logits.scatter(1, column, -torch.inf)
    top, place = rivals.max(1, keepdim=True)
    shares = rivals.softmax(1)
    odds = top - shares.gather(1, place).log() - logits.gather(1, column)
    return _aimed(odds.squeeze(1), targeted), _aimed(shares.scatter(1, column, -1.0), targeted)


def margin(logits: Tensor, labels: Tensor, targeted: bool) -> Tensor:
    """Positive when the attack has succeeded."""
    return _aimed(logits.scatter(1, labels[:, None], -torch.inf).amax(1) - _of(logits, labels), targeted)


def confident_margin(logits: Tensor, labels: Tensor, targeted: bool, confidence: float = 50.0) -> Tensor:
    return margin(logits, labels, targeted).clamp(max=confidence)


def dlr(logits: Tensor, labels: Tensor, targeted: bool) -> Tensor:
    """The margin over the spread of the top logits (Croce and Hein 2020). With too few classes, the plain margin."""
    if logits.shape[1] < (4 if targeted else 3):
        return margin(logits, labels, targeted)
    top = logits.topk(4 if targeted else 3).values
    return margin(logits, labels, targeted) / (top[:, 0] - top[:, 2:].mean(1) + 1e-12)


def logit(logits: Tensor, labels: Tensor, targeted: bool) -> Tensor:
    """The label's logit alone, which goes on rising long after the surrogate is fooled (Zhao et al. 2021)."""
    return _aimed(-_of(logits, labels), targeted)


def lead_of_rival(logits: Tensor, pairs: Tensor, targeted: bool) -> Tensor:
    """For rows of (label, rival): how far that one rival is ahead."""
    return _of(logits, pairs[:, 1]) - _of(logits, pairs[:, 0])


LOSSES: dict[str, Loss] = {"ce": unsaturated_cross_entropy, "margin": confident_margin, "dlr": dlr, "logit": logit}


def named(name: str) -> Loss:
    if name not in LOSSES:
        raise ValueError(f"unknown loss {name!r}; choose from {', '.join(LOSSES)}")
    return LOSSES[name]


def succeeded(logits: Tensor, labels: Tensor, targeted: bool) -> Tensor:
    return (logits.argmax(1) == labels) == targeted


def _aimed(against_label: Tensor, targeted: bool) -> Tensor:
    return -against_label if targeted else against_label


def _of(logits: Tensor, labels: Tensor) -> Tensor:
    return logits.gather(1, labels[:, None])[:, 0]
