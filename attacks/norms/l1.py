"""L1: the sum of the changes of all values."""

import math

import torch
from torch import Tensor

from .base import TINY, Radius, SummedNorm, bracket, for_each, room_towards, total


class Manhattan(SummedNorm):
    name, title = "l1", "L1"

    def size(self, change: Tensor) -> Tensor:
        return change.abs().sum((1, 2, 3))

    def step(self, points: Tensor, gradient: Tensor, size: Radius) -> Tensor:
        """The steepest values go as far as [0, 1] lets them, one after another, until the size is spent."""
        order = gradient.abs().flatten(1).argsort(dim=1, descending=True, stable=True)
        room = room_towards(gradient, points).flatten(1).gather(1, order)
        left = for_each(size, points).flatten(1) - (room.cumsum(1) - room)
        lengths = torch.empty_like(room).scatter_(1, order, left.clamp_(min=0).minimum(room))
        return points.addcmul(lengths.view(points.shape), gradient.sign())

    def random_start(self, images: Tensor, radius: Radius, generator: torch.Generator | None) -> Tensor:
        """Projected noise, which is sparse, as good changes in this norm are."""
        return self.project(torch.empty_like(images).normal_(generator=generator).add_(images), images, radius)

    def per_value(self, radius: float, shape: torch.Size) -> float:
        return min(1, math.sqrt(radius / 4 / shape[1:].numel()))  # were it spent a quarter at a time

    def shrink(self, lengths: Tensor, room: Tensor, radius: Tensor) -> Tensor:
        """The same amount comes off every value (Croce and Hein 2021). Bisection finds it sooner than a sort does."""

        def less(amount: Tensor) -> Tensor:
            return (lengths - amount).clamp_(min=0).clamp_(max=room)

        low, high = bracket(lambda amount: total(less(amount)) <= radius, lengths.amax((1, 2, 3), True))
        inside = less(high)
        extra = less(low) - inside
        return inside.addcmul_(extra, ((radius - total(inside)) / total(extra).clamp_(min=TINY)).clamp_(0, 1))


L1 = Manhattan()
