"""What a norm provides. Nothing here reads a value or changes a shape, so none of it waits for a GPU."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor

Radius = float | Tensor  # one for all images, or one for each
SLACK = 1e-5  # of a radius, left unused so that a sum in any order or precision still finds the result within it
TINY = 1e-30
HALVINGS = 16
ROUNDS_UP, ROUNDS_DOWN = 0.495, 0.49  # parts of a level: from here it may round up, and here it surely won't


class Norm(ABC):
    """All tensors are NCHW, and all sizes are in this norm, on [0, 1] pixels."""

    name: str
    title: str

    @abstractmethod
    def size(self, change: Tensor) -> Tensor:
        """One number for each image."""

    @abstractmethod
    def project(self, points: Tensor, images: Tensor, radius: Radius) -> Tensor:
        """The nearest points that are within the radius of the images, and in [0, 1].

        They have at least 32 bits, and stay within the radius in the images' own dtype too.
        """

    @abstractmethod
    def step(self, points: Tensor, gradient: Tensor, size: Radius) -> Tensor:
        """Where the steepest step of this size leads, before projection."""

    @abstractmethod
    def random_start(self, images: Tensor, radius: Radius, generator: torch.Generator | None) -> Tensor:
        """Random points within the radius, before they are clipped to [0, 1]."""

    @abstractmethod
    def per_value(self, radius: float, shape: torch.Size) -> float:
        """The L-inf size of noise that is about as strong as an attack with this radius on images of this shape."""

    def roundable(self, points: Tensor, images: Tensor, radius: Radius) -> Tensor:
        """Points within the radius, moved just enough that those of 8-bit images stay within it when rounded."""
        return points

    def distance(self, points: Tensor, images: Tensor) -> Tensor:
        return self.size(points - images)

    def check(self, eps: float) -> None:
        if not (math.isfinite(eps) and eps >= 0):
            raise ValueError(f"eps must be a finite number from 0, not {eps}")


class SummedNorm(Norm):
    """A norm in which every value takes some of the budget, so that rounding errors add up."""

    @abstractmethod
    def shrink(self, lengths: Tensor, room: Tensor, radius: Tensor) -> Tensor:
        """The projection of absolute changes that are too large, each held to the room that [0, 1] leaves it."""

    def project(self, points: Tensor, images: Tensor, radius: Radius) -> Tensor:
        points = points.to(torch.promote_types(images.dtype, torch.float32))
        change, radius = points - images, for_each(radius, points)
        lengths = self.shrink(change.abs(), room_towards(change, images.to(points.dtype)), radius * (1 - SLACK))
        clipped = points.clamp(0, 1)
        fits = for_each(self.distance(clipped, images), points) <= radius * (1 - SLACK / 2)
        change = torch.where(fits, clipped - images, lengths.copysign(change))
        stored = torch.where(fits, clipped, (images + change).clamp_(0, 1)).to(images.dtype)
        rounded_outwards = (stored.to(points.dtype) - images).abs_() > change.abs()
        return torch.where(rounded_outwards, stored.nextafter(images), stored).to(points.dtype)

    def roundable(self, points: Tensor, images: Tensor, radius: Radius) -> Tensor:
        """Of the values that would be rounded away from the image, those nearest to a half level move just below it."""
        change, budget = points - images, for_each(radius, points) * (255 * (1 - SLACK / 4))
        levels = change.abs() * 255
        tie_break = torch.linspace(1, 1.01, levels[0].numel(), device=levels.device).view(levels.shape[1:])

        def whole(delay: Tensor) -> Tensor:
            return (levels + (1 - ROUNDS_UP) - delay * tie_break).floor_().clamp_(min=0)

        def fits(delay: Tensor) -> Tensor:
            return for_each(self.size(whole(delay)), points) <= budget

        most = whole(bracket(fits, for_each(1 - ROUNDS_UP, points))[1]) + ROUNDS_DOWN
        is_needed = for_each(is_8_bit(images), points).bool() & ~fits(for_each(0, points))
        return torch.where(is_needed & (levels > most), images + (most / 255).copysign(change), points)


def rounded(points: Tensor) -> Tensor:
    return (points * 255).round() / 255


def is_8_bit(images: Tensor) -> Tensor:
    return (rounded(images) - images).abs_().amax((1, 2, 3)) < 1e-6


def for_each(radius: Radius, like: Tensor) -> Tensor:
    """A radius for each image, shaped to combine with the images."""
    if isinstance(radius, Tensor):
        return radius.to(like.dtype).reshape(-1, 1, 1, 1).expand(len(like), 1, 1, 1)
    return like.new_full((len(like), 1, 1, 1), radius)


def total(values: Tensor) -> Tensor:
    return values.sum((1, 2, 3), keepdim=True)


def room_towards(direction: Tensor, points: Tensor) -> Tensor:
    """How far each value can go that way inside [0, 1]."""
    return ((direction > 0).to(points.dtype) - points).abs_()


def bracket(fits: Callable[[Tensor], Tensor], highest: Tensor) -> tuple[Tensor, Tensor]:
    """For each image, a narrow range around the least threshold that fits. `highest` must fit."""
    low, high = torch.zeros_like(highest), highest
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        is_enough = fits(middle)
        low, high = torch.where(is_enough, low, middle), torch.where(is_enough, middle, high)
    return low, high
