"""L0: how many pixels are changed. A pixel counts once, however many of its channels change."""

import math

import torch
from torch import Tensor

from .base import Norm, Radius, room_towards


class PixelCount(Norm):
    name, title = "l0", "L0"

    def size(self, change: Tensor) -> Tensor:
        return (change != 0).any(1).sum((1, 2)).to(torch.promote_types(change.dtype, torch.float32))

    def project(self, points: Tensor, images: Tensor, radius: Radius) -> Tensor:
        """Keeps the pixels that bring it nearest to the points."""
        points = points.to(torch.promote_types(images.dtype, torch.float32))
        clipped = points.clamp(0, 1)
        change = clipped - images
        saving = (change * (2 * (points - images) - change)).sum(1, keepdim=True)
        return torch.where(self.highest(saving, radius), clipped, images)

    def step(self, points: Tensor, gradient: Tensor, size: Radius) -> Tensor:
        """The pixels with the most to gain go to a corner of the colour cube."""
        gain = (gradient.abs() * room_towards(gradient, points)).sum(1, keepdim=True)
        return torch.where(self.highest(gain, size) & (gradient != 0), (gradient > 0).to(points.dtype), points)

    def random_start(self, images: Tensor, radius: Radius, generator: torch.Generator | None) -> Tensor:
        chosen = self.highest(torch.empty_like(images[:, :1]).uniform_(generator=generator), radius)
        return torch.where(chosen, torch.empty_like(images).uniform_(generator=generator), images)

    def per_value(self, radius: float, shape: torch.Size) -> float:
        return min(1, math.sqrt(radius / shape[2:].numel()) / 2)

    def check(self, eps: float) -> None:
        if not (eps >= 0 and float(eps).is_integer()):
            raise ValueError(f"in L0, eps counts the pixels that may change, so it must be a whole number, not {eps}")

    def highest(self, scores: Tensor, count: Radius) -> Tensor:
        """Which pixels have each image's highest scores, for scores shaped [N, 1, H, W]. A count is rounded down."""
        flat = scores.flatten(1)
        chosen = torch.zeros_like(flat, dtype=torch.bool)
        if isinstance(count, Tensor):
            is_early = torch.arange(1, flat.shape[1] + 1, device=flat.device) <= count.reshape(-1, 1)
            chosen.scatter_(1, flat.argsort(dim=1, descending=True, stable=True), is_early.expand_as(flat))
        else:
            chosen.scatter_(1, flat.topk(math.floor(min(count, flat.shape[1])), sorted=False).indices, True)
        return chosen.view(scores.shape)


L0 = PixelCount()
