"""SPSA (Uesato et al. 2018): gradients estimated from scores. It accepts or rejects nothing, so noise only slows it."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .annealing import anneal
from .best import Best
from .checks import check_counts
from .loop import per_image
from .losses import margin
from .moves import random_signs
from .problem import Problem, solve
from .victim import Model

PAIRS = 16  # of queries, for each step
TILES = (8, 16, 32, 32)  # across the picture, in turn: a coarse direction is learnt from fewer queries
RADIUS = 3.0  # in budgets; a wide one rises above the noise
DECAY = 0.99


def spsa(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    norm: str = "linf",
    queries: int = 5000,
    targeted: bool = False,
    seed: int = 0,
    fast: bool = True,
) -> Tensor:
    """For a model that is random and has no gradient. Returns the last iterate."""
    check_counts(queries=queries)

    def search(problem: Problem) -> Tensor:
        return search_by_estimates(problem, queries, problem.images)

    return solve(
        search, model, images, labels, eps=eps, targeted=targeted, seed=seed, passes=queries, fast=fast, norm=norm
    )


def search_by_estimates(problem: Problem, queries: int, start: Tensor, stop: Best | None = None) -> Tensor:
    victim, eps, steps = problem.victim, problem.eps, max(1, queries // (2 * PAIRS))

    def ask(points: Tensor) -> Tensor:
        with torch.no_grad():
            return victim.attempt(lambda: victim.quick(points.clamp(0, 1))).to(points.dtype)

    def probe(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        labels, gradient, answers = problem.labels[rows], torch.zeros_like(points), []
        for pair in range(PAIRS):
            tiles = [min(TILES[pair % len(TILES)], side) for side in points.shape[2:]]
            direction = F.interpolate(random_signs((*points.shape[:2], *tiles), problem.generator), points.shape[2:])
            answers += [ask(points + side * RADIUS * problem.eps_per_value * direction) for side in (1, -1)]
            ahead, behind = (margin(logits, labels, problem.targeted) for logits in answers[-2:])
            gradient += per_image(ahead - behind) * direction * tiles[0]  # else the coarse would drown the fine
        logits = torch.stack(answers).mean(0)
        return logits, margin(logits, labels, problem.targeted), gradient.nan_to_num(0.0)

    return anneal(problem, probe, start, steps, (eps / 2, eps / 8), DECAY, stop)
