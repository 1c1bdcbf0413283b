"""Several models as one."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor, nn


class Ensemble(nn.Module):
    """The weighted mean of its members' logits."""

    weights: Tensor

    def __init__(self, members: Iterable[nn.Module], weights: Sequence[float] | None = None) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.training = False  # set directly, since eval() would also change the caller's models
        weights = [1.0] * len(self.members) if weights is None else list(weights)
        if not self.members or len(weights) != len(self.members):
            raise ValueError(f"an ensemble needs members and a weight for each: {len(self.members)}, {len(weights)}")
        if min(weights) < 0 or sum(weights) <= 0:
            raise ValueError(f"ensemble weights must be non-negative and not all zero: {weights}")
        self.register_buffer("weights", torch.tensor(weights) / sum(weights), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        logits = torch.stack([member(images).float() for member in self.members])
        return (logits * self.weights.to(logits.device).view(-1, 1, 1)).sum(0)
