"""APGD (Croce and Hein 2020): PGD with momentum that halves its own step size, and its L1 form (2021)."""

import torch
from torch import Tensor

from . import losses
from .best import Best
from .checks import check_counts, check_norm
from .loop import Ball, Iterate, Probe, ascend, per_image, put
from .problem import Problem, solve
from .restarts import with_restarts
from .sparse_moves import THINNING, changed_values, sparse_step
from .victim import Model

L1_WIDTHS, L1_WIDE_SHARE = (3, 2), 0.3  # of the budget, and of the steps for each


def apgd(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    norm: str = "linf",
    steps: int = 100,
    targeted: bool = False,
    loss: str = "ce",
    restarts: int = 1,
    eot: int = 1,
    seed: int = 0,
    fast: bool = True,
) -> Tensor:
    """Returns each image's first success, or else the point that came closest."""
    check_norm("apgd", norm)
    check_counts(steps=steps, restarts=restarts, eot=eot)
    objective = losses.named(loss)

    def search(problem: Problem) -> Tensor:
        best, probe, start = Best(problem), problem.probe(objective, eot=eot), problem.random_start()
        if norm == "l1":
            return best.finish(_narrowing_l1(problem, probe, start, steps, best)).points
        move = AutoSteps(problem.images, eps, steps)
        return best.finish(ascend(probe, move, start, problem.ball, steps, best)).points

    searches = with_restarts(search, restarts)
    return solve(
        searches, model, images, labels, eps=eps, targeted=targeted, seed=seed, passes=steps * eot, fast=fast, norm=norm
    )


def _narrowing_l1(problem: Problem, probe: Probe, start: Tensor, steps: int, best: Best) -> Tensor:
    """Two runs in wider balls, each from the best point of the one before, and then one within the budget."""
    images, eps, wide_steps = problem.images, problem.eps, int(L1_WIDE_SHARE * steps)
    for width in L1_WIDTHS if wide_steps else ():
        move = AutoSparseSteps(images, width * eps, wide_steps)
        ascend(probe, move, start, Ball.around(images, width * eps, problem.norm), wide_steps)
        start = move.best.points
    steps -= len(L1_WIDTHS) * wide_steps
    return ascend(probe, AutoSparseSteps(images, eps, steps), start, problem.ball, steps, best)


def check_windows(steps: int) -> dict[int, int]:
    """The steps at which the step size is reviewed, each with the length of the window that it closes."""
    window, shrink, shortest = (max(1, int(share * steps)) for share in (0.22, 0.03, 0.06))
    windows, step = {}, window
    while step < steps:
        windows[step] = window
        window = max(shortest, window - shrink)
        step += window
    return windows


class Highest:
    """Each image's iterate with the highest loss so far."""

    def __init__(self, images: Tensor) -> None:
        self.points, self.gradient = images.clone(), torch.zeros_like(images)
        self.loss = images.new_full((len(images),), -torch.inf)

    def note(self, current: Iterate) -> None:
        better = current.loss > self.loss[current.rows]
        for record, value in (
            (self.loss, current.loss),
            (self.points, current.points),
            (self.gradient, current.gradient),
        ):
            put(record, current.rows, better, value)

    def or_current(self, current: Iterate, go_back: Tensor) -> tuple[Tensor, Tensor]:
        """The points and gradients to go on from."""
        rows, chosen = current.rows, per_image(go_back[current.rows])
        return self.points[rows].where(chosen, current.points), self.gradient[rows].where(chosen, current.gradient)


class AutoSteps:
    def __init__(self, images: Tensor, eps: float, steps: int) -> None:
        self.windows, self.best = check_windows(steps), Highest(images)
        self.size = images.new_full((len(images),), 2 * eps)
        self.previous, self.reviewed_loss = torch.zeros_like(images), self.best.loss.clone()
        self.last_loss, self.rises = torch.full_like(self.size, torch.inf), torch.zeros_like(self.size)
        self.halved = torch.ones_like(self.size, dtype=torch.bool)

    @property
    def best_points(self) -> Tensor:
        return self.best.points

    def __call__(self, current: Iterate, ball: Ball) -> Tensor:
        rows, points, gradient = current.rows, current.points, current.gradient
        self.rises[rows] += current.loss > self.last_loss[rows]
        self.last_loss[rows] = current.loss
        self.best.note(current)
        if current.step in self.windows:
            points, gradient = self.best.or_current(current, self._review(self.windows[current.step]))

        aim = ball.project(ball.norm.step(points, gradient, self.size[rows]))
        if current.step:
            aim = points + 0.75 * (aim - points) + 0.25 * (points - self.previous[rows])
        self.previous[rows] = points
        return aim

    def _review(self, window: int) -> Tensor:
        stalled = ~self.halved & (self.best.loss <= self.reviewed_loss)
        self.halved = (self.rises <= 0.75 * window) | stalled
        self.size = torch.where(self.halved, self.size / 2, self.size)
        self.reviewed_loss = self.best.loss.clone()
        self.rises.zero_()
        return self.halved


class AutoSparseSteps:
    """The step shrinks until the best point gets sparser, and then starts again from there at full size."""

    def __init__(self, images: Tensor, eps: float, steps: int) -> None:
        self.images, self.eps, self.window, self.best = images, eps, max(1, int(0.04 * steps)), Highest(images)
        self.size = images.new_full((len(images),), eps)
        self.changed = torch.zeros_like(self.size)

    def __call__(self, current: Iterate, ball: Ball) -> Tensor:
        points, gradient = current.points, current.gradient
        self.best.note(current)
        if current.step % self.window == 0:
            before, self.changed = self.changed, changed_values(self.best.points, self.images)
            is_sparser = self.changed < 0.95 * before
            if current.step:
                self.size = torch.where(is_sparser, self.eps, self.size / 1.5).clamp_(min=self.eps / 10)
            points, gradient = self.best.or_current(current, is_sparser)
        return sparse_step(points, gradient, self.size[current.rows], self.changed[current.rows] / THINNING)
