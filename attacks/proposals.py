"""What a random search tries next, in each norm. `area` is the share of the picture that a try may change."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from .loop import Ball, per_image
from .moves import random_signs
from .norms import L0
from .problem import Problem

Propose = Callable[[Problem, Tensor, Tensor, Ball, float], Tensor]  # problem, images, best points, ball, area
# A square's area beside that in L-inf, and its size in budgets if it began with the whole picture.
ADDED_SQUARES = {"l2": (0.16, 0.5), "l1": (0.05, 1.5)}


def flip_a_square(problem: Problem, images: Tensor, points: Tensor, ball: Ball, area: float) -> Tensor:
    """L-inf: each channel of a square goes to one end of its range."""
    change = _square(points, area, problem.generator) * (2 * problem.eps)
    proposal = ball.project(points + change)
    unchanged = (proposal == points).flatten(1).all(1)
    # The other way, rather than spend a query on the same point.
    return proposal.addcmul_(change, per_image(unchanged.to(change.dtype)), value=-1)


def add_a_square(problem: Problem, images: Tensor, points: Tensor, ball: Ball, area: float) -> Tensor:
    """L2 and L1: a square gets a part of the budget, which the projection then takes from the whole change."""
    narrowing, budgets = ADDED_SQUARES[problem.norm.name]
    square = _square(points, area * narrowing, problem.generator)
    return points + square * per_image(budgets * problem.eps * area**0.25 / problem.norm.size(square))


def swap_pixels(problem: Problem, images: Tensor, points: Tensor, ball: Ball, area: float) -> Tensor:
    """L0: some changed pixels are put back, and as many others get a pure colour (Sparse-RS, Croce et al. 2022)."""
    count = max(1, round(problem.eps * area**0.5 / 2))
    is_changed = (points != images).any(1, keepdim=True)
    luck, more_luck = torch.rand((2, *is_changed.shape), generator=problem.generator, device=images.device)
    kept = L0.highest(luck * is_changed, max(0, problem.eps - count)) & is_changed
    painted = L0.highest(more_luck + kept, problem.eps)
    colours = (random_signs(images.shape, problem.generator) > 0).to(points.dtype)
    return torch.where(kept, points, torch.where(painted, colours, images))


PROPOSALS: dict[str, Propose] = {"linf": flip_a_square, "l2": add_a_square, "l1": add_a_square, "l0": swap_pixels}


def square_side(area: float, height: int, width: int) -> int:
    return min(max(1, round(math.sqrt(area * height * width))), height, width)


def _square(like: Tensor, area: float, generator: torch.Generator) -> Tensor:
    """Zeros, but for a random square in each image, where each channel is 1 or -1."""
    count, channels, height, width = like.shape
    side = square_side(area, height, width)

    def stripe(length: int) -> Tensor:
        first = torch.randint(length - side + 1, (count, 1), generator=generator, device=generator.device)
        offsets = torch.arange(length, device=generator.device) - first
        return (offsets >= 0) & (offsets < side)

    inside = stripe(height)[:, None, :, None] & stripe(width)[:, None, None, :]
    return inside * random_signs((count, channels, 1, 1), generator)
