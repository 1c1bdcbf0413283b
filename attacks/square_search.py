"""The Square attack (Andriushchenko et al. 2020): random search that needs no gradient."""

from bisect import bisect_left

import torch
from torch import Tensor

from .best import Best
from .checks import check_counts
from .loop import Ball, Iterate, ascend
from .losses import margin
from .moves import random_signs
from .norms import L0
from .problem import Problem, solve
from .proposals import PROPOSALS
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
    norm: str = "linf",
    queries: int = 5000,
    targeted: bool = False,
    restarts: int = 1,
    seed: int = 0,
    fast: bool = True,
) -> Tensor:
    """Returns each image's first success, or else the point that came closest."""
    check_counts(queries=queries, restarts=restarts)
    searches = with_restarts(lambda problem: search_squares(problem, queries).points, restarts)
    return solve(
        searches, model, images, labels, eps=eps, targeted=targeted, seed=seed, passes=queries, fast=fast, norm=norm
    )


def area_at(query: int) -> float:
    return FIRST_AREA * 0.5 ** bisect_left(HALVE_AFTER, query)


def search_squares(
    problem: Problem, queries: int, start: Tensor | None = None, pace: float = 1.0, skip: int = 0
) -> Best:
    """From `start`, or from vertical stripes. The squares shrink `pace` times as fast, from query `skip` on."""
    victim, best = problem.victim, Best(problem)

    def probe(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with torch.no_grad():
            logits = victim.attempt(lambda: victim.quick(points)).to(points.dtype)
        return logits, margin(logits, problem.labels[rows], problem.targeted), rows  # there is no gradient

    def move(current: Iterate, ball: Ball) -> Tensor:
        # `best` has just seen the last proposal, so it holds the point to go on from.
        rows, area = current.rows, area_at(skip + int(current.step * pace))
        return PROPOSALS[problem.norm.name](problem, problem.images[rows], best.points[rows], ball, area)

    if start is None:
        count, channels, _, width = problem.images.shape
        stripes = random_signs((count, channels, 1, width), problem.generator) * problem.eps_per_value
        start = problem.random_start() if problem.norm is L0 else problem.images + stripes
    return best.finish(ascend(probe, move, start, problem.ball, queries, best))
