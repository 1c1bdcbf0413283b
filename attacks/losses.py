"""Per-image losses that an attack climbs. `targeted` is applied here and nowhere else."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional as F

Loss = Callable[[Tensor, Tensor, bool], Tensor]  # logits, labels, targeted


def cross_entropy(logits: Tensor, labels: Tensor, targeted: bool) -> Tensor:
    loss = F.cross_entropy(logits, labels, reduction="none")
    return -loss if targeted else loss
