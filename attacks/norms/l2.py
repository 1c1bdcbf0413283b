"""L2: the Euclidean length of the change."""

import math

import torch
from torch import Tensor

from .base import TINY, Radius, SummedNorm, for_each, total

NEWTON_STEPS = 6


class Euclidean(SummedNorm):
    name, title = "l2", "L2"

    def size(self, change: Tensor) -> Tensor:
        return change.square().sum((1, 2, 3)).sqrt()

    def step(self, points: Tensor, gradient: Tensor, size: Radius) -> Tensor:
        gradient = gradient / gradient.abs().amax((1, 2, 3), keepdim=True).clamp_(min=TINY)  # or squares may underflow
        return points.addcmul(gradient, for_each(size, points) / total(gradient.square()).sqrt_().clamp_(min=1))

    def random_start(self, images: Tensor, radius: Radius, generator: torch.Generator | None) -> Tensor:
        """On the sphere, where nearly all of a ball in many dimensions is."""
        return self.step(images, torch.empty_like(images).normal_(generator=generator), radius)

    def per_value(self, radius: float, shape: torch.Size) -> float:
        return min(1, radius / math.sqrt(shape[1:].numel()))

    def shrink(self, lengths: Tensor, room: Tensor, radius: Tensor) -> Tensor:
        """One factor for all values, so that what [0, 1] cuts off some of them goes to the others.

        The squared size is concave in the squared factor. So Newton's method comes from below, and never overshoots.
        """
        squares, limits, budget = lengths.square() * (room > 0), room.square(), radius.square()
        factor = (budget / total(squares).clamp_(min=TINY)).clamp_(max=1)
        for _ in range(NEWTON_STEPS):
            scaled = squares * factor
            slope = total(squares * (limits - scaled).sign_().clamp_(min=0))
            factor = (factor + (budget - total(scaled.minimum(limits))) / slope.clamp_(min=TINY)).clamp_(0, 1)
        lengths = (lengths * factor.sqrt()).minimum(room)
        return lengths * (radius / total(lengths.square()).sqrt_().clamp_(min=TINY)).clamp_(max=1)


L2 = Euclidean()
