"""The Square attack (Andriushchenko et al. 2020): random search that needs no gradient."""

from bisect import bisect_left

import torch
from torch import Tensor

from .best import Best
from .checks import check_counts
from .loop import Ball, Iterate, ascend, per_image
from .losses import margin
from .moves import random_signs
from .problem import Problem, solve
from .restarts import with_restarts
from .victim import Model

FIRST_AREA = 0.8
HALVE_AFTER = (10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000)


def square(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    queries: int = 5000,
    targeted: bool = False,
    restarts: int = 1,
    seed: int = 0,
    fast: bool = True,
) -> Tensor:
    """Returns each image's first success, or else the point that came closest."""
    check_counts(queries=queries, restarts=restarts)
    searches = with_restarts(lambda problem: search_squares(problem, queries).points, restarts)
    return solve(searches, model, images, labels, eps=eps, targeted=targeted, seed=seed, passes=queries, fast=fast)


def square_side(query: int, height: int, width: int) -> int:
    area: float = FIRST_AREA / 2 ** bisect_left(HALVE_AFTER, query) * height * width
    return min(max(1, round(area**0.5)), height, width)


def search_squares(
    problem: Problem, queries: int, start: Tensor | None = None, pace: float = 1.0, skip: int = 0
) -> Best:
    """From `start`, or from vertical stripes. The squares shrink `pace` times as fast, from query `skip` on."""
    victim, generator, best = problem.victim, problem.generator, Best(problem)
    count, channels, height, width = problem.images.shape

    def probe(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with torch.no_grad():
            logits = victim.attempt(lambda: victim.quick(points)).to(points.dtype)
        return logits, margin(logits, problem.labels[rows], problem.targeted), rows  # there is no gradient

    def stripe(length: int, side: int, images: int) -> Tensor:
        first = torch.randint(length - side + 1, (images, 1), generator=generator, device=generator.device)
        offsets = torch.arange(length, device=generator.device) - first
        return (offsets >= 0) & (offsets < side)

    def move(current: Iterate, ball: Ball) -> Tensor:
        # `best` has just seen the last proposal, so it holds the point to go on from.
        points, side = best.points[current.rows], square_side(skip + int(current.step * pace), height, width)
        inside = (
            stripe(height, side, len(points))[:, None, :, None] & stripe(width, side, len(points))[:, None, None, :]
        )
        change = inside * random_signs((len(points), channels, 1, 1), generator) * (2 * problem.eps)
        proposal = ball.project(points + change)
        unchanged = (proposal == points).flatten(1).all(1)
        # The other way, rather than spend a query on the same point.
        return proposal.addcmul_(change, per_image(unchanged.to(change.dtype)), value=-1)

    if start is None:
        start = problem.images + problem.eps * random_signs((count, channels, 1, width), generator)
    return best.finish(ascend(probe, move, start, problem.ball, queries, best))
