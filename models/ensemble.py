"""Several models as one."""

from collections.abc import Iterable, Sequence
from typing import Literal

import torch
from torch import Tensor, nn

from .calling import call


class Ensemble(nn.Module):
    """The weighted mean of its members' logits. With `fuse="losses"`, attacks climb the mean of their losses."""

    def __init__(
        self,
        members: Iterable[nn.Module],
        weights: Sequence[float] | None = None,
        fuse: Literal["logits", "losses"] = "logits",
    ) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.training = False  # set directly, since eval() would also change the caller's models
        weights = [1.0] * len(self.members) if weights is None else list(weights)
        if not self.members or len(weights) != len(self.members):
            raise ValueError(f"got {len(self.members)} members and {len(weights)} weights; need as many, and some")
        if min(weights) < 0 or sum(weights) <= 0:
            raise ValueError(f"ensemble weights must be non-negative and not all zero: {weights}")
        if fuse not in ("logits", "losses"):
            raise ValueError(f'fuse must be "logits" or "losses", not {fuse!r}')
        self.weights, self.fuse = [weight / sum(weights) for weight in weights], fuse

    def forward(self, images: Tensor) -> Tensor:
        return self.mean([call(member, images) for member in self.members])

    def mean(self, values: Sequence[Tensor]) -> Tensor:
        """The weighted mean of one tensor from each member."""
        if len({value.shape for value in values}) > 1:
            raise ValueError(f"the members' outputs differ in shape: {[list(value.shape) for value in values]}")
        return torch.stack([weight * value for weight, value in zip(self.weights, values, strict=True)]).sum(0)
