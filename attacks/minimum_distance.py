"""The L-inf attack of Carlini and Wagner (2017), with the settings of Carmon et al. (2019)."""

import torch
from torch import Tensor

from .best import Best
from .checks import check_counts, check_norm
from .loop import Ball, Iterate, ascend, per_image, put
from .losses import confident_margin, margin, succeeded
from .moves import sign_steps
from .problem import Problem, solve
from .victim import Model

LEARNING_RATE = 5e-3
FIRST_CONSTANT = 0.01
SHRINK = 0.9
SMALLEST_THRESHOLD = 1 / 256
CHECK_EVERY, LEAST_GAIN = 100, 1e-4
ROUNDING_STEPS = 30


def carlini_wagner(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    norm: str = "linf",
    steps: int = 1000,
    rounds: int = 5,
    targeted: bool = False,
) -> Tensor:
    """Shrinks an adversarial image until it is within eps. One that never gets there is cut down to eps.

    It works at the decision boundary, where reduced precision would mislead it, so it has no fast path.
    """
    check_norm("carlini-wagner", norm)
    check_counts(steps=steps, rounds=rounds)

    def search(problem: Problem) -> Tensor:
        closest, warm = problem.images.clone(), problem.images.clone()
        distance = closest.new_full((len(closest),), torch.inf)
        threshold, constant = torch.ones_like(distance), torch.full_like(distance, FIRST_CONSTANT)
        too_small, enough = torch.zeros_like(distance), torch.full_like(distance, torch.inf)
        for _ in range(rounds):
            active, found = distance > eps, torch.zeros_like(distance, dtype=torch.bool)
            while len(rows := active.nonzero()[:, 0]):
                points, reached = _solve_once(problem.only(rows), warm[rows], constant[rows], threshold[rows], steps)
                better = reached < 0.99 * distance[rows]
                closer = reached < distance[rows]
                closest[rows[closer]], distance[rows[closer]] = points[closer], reached[closer]
                won = rows[better]
                warm[won], found[won] = closest[won], True
                threshold[won] = SHRINK * torch.minimum(threshold[won], distance[won])
                active[rows] = better & (distance[rows] > eps) & (threshold[rows] > SMALLEST_THRESHOLD)
            enough, too_small = torch.where(found, constant, enough), torch.where(found, too_small, constant)
            constant = torch.where(enough.isinf(), 10 * constant, (too_small + enough) / 2)
        return _past_rounding(problem, closest, (distance <= eps).nonzero()[:, 0])

    return solve(search, model, images, labels, eps=eps, targeted=targeted, seed=0, passes=steps, fast=False)


def _past_rounding(problem: Problem, points: Tensor, rows: Tensor) -> Tensor:
    """These rows' successes sit on the boundary, so small steps take on those that 8-bit rounding would undo."""
    if not (len(rows) and problem.in_whole_levels):
        return points
    problem = problem.only(rows)
    best = Best(problem)
    last = ascend(problem.probe(margin), sign_steps(0.25 / 255), points[rows], problem.ball, ROUNDING_STEPS, best)
    return points.index_copy(0, rows, best.finish(last).points)


def _solve_once(
    problem: Problem, start: Tensor, constant: Tensor, threshold: Tensor, steps: int
) -> tuple[Tensor, Tensor]:
    """Adam in tanh space on (excess over the threshold) + constant * (margin left). Gives the closest success seen."""
    images = problem.images
    margin_probe = problem.probe(lambda logits, labels, targeted: confident_margin(logits, labels, targeted, 0.0))
    closest, distance, checked_loss = (
        start.clone(),
        torch.full_like(constant, torch.inf),
        torch.full_like(constant, -torch.inf),
    )
    unbounded = torch.atanh((2 * start - 1) * (1 - 1e-6))
    optimiser = torch.optim.Adam([unbounded], LEARNING_RATE, maximize=True)

    def probe(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        logits, lead, gradient = margin_probe(points, rows)
        change = points - images[rows]
        excess = (change.abs() - per_image(threshold[rows])).clamp(min=0)
        loss = constant[rows] * lead - excess.sum((1, 2, 3))
        return logits, loss, per_image(constant[rows]) * gradient - change.sign() * (excess > 0)

    def stop(current: Iterate) -> Tensor:
        rows = current.rows
        reached = (current.points - images[rows]).abs().amax((1, 2, 3))
        better = succeeded(current.logits, problem.labels[rows], problem.targeted) & (reached < distance[rows])
        better &= distance[rows] > problem.eps
        put(closest, rows, better, current.points)
        put(distance, rows, better, reached)
        done = distance[rows] <= problem.eps
        if current.step % CHECK_EVERY == 0:
            done |= current.loss <= checked_loss[rows] + LEAST_GAIN
            checked_loss[rows] = current.loss
        return done

    def move(current: Iterate, ball: Ball) -> Tensor:
        unbounded.grad = torch.zeros_like(unbounded)
        unbounded.grad[current.rows] = current.gradient * (1 - unbounded[current.rows].tanh() ** 2) / 2
        optimiser.step()
        return (unbounded[current.rows].tanh() + 1) / 2

    ascend(probe, move, start, Ball.around(images, 1.0), steps, stop)
    return closest, distance
