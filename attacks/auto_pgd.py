"""APGD (Croce and Hein 2020): PGD with momentum that halves its own step size."""

import torch
from torch import Tensor

from . import losses
from .best import Best
from .checks import check_counts
from .loop import Ball, Iterate, ascend, per_image, put
from .moves import uniform_start
from .problem import Problem, solve
from .restarts import with_restarts
from .victim import Model


def apgd(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    steps: int = 100,
    targeted: bool = False,
    loss: str = "ce",
    restarts: int = 1,
    eot: int = 1,
    seed: int = 0,
    fast: bool = True,
) -> Tensor:
    """Returns each image's first success, or else the point that came closest."""
    check_counts(steps=steps, restarts=restarts, eot=eot)
    objective = losses.named(loss)

    def search(problem: Problem) -> Tensor:
        best, start = Best(problem), uniform_start(problem.images, eps, problem.generator)
        move = AutoSteps(problem.images, eps, steps)
        return best.finish(ascend(problem.probe(objective, eot=eot), move, start, problem.ball, steps, best)).points

    searches = with_restarts(search, restarts)
    return solve(searches, model, images, labels, eps=eps, targeted=targeted, seed=seed, passes=steps * eot, fast=fast)


def check_windows(steps: int) -> dict[int, int]:
    """The steps at which the step size is reviewed, each with the length of the window that it closes."""
    window, shrink, shortest = (max(1, int(share * steps)) for share in (0.22, 0.03, 0.06))
    windows, step = {}, window
    while step < steps:
        windows[step] = window
        window = max(shortest, window - shrink)
        step += window
    return windows


class AutoSteps:
    def __init__(self, images: Tensor, eps: float, steps: int) -> None:
        self.windows = check_windows(steps)
        self.size = images.new_full((len(images),), 2 * eps)
        self.previous, self.best_points, self.best_gradient = (torch.zeros_like(images) for _ in range(3))
        self.best_loss, self.reviewed_loss = (torch.full_like(self.size, -torch.inf) for _ in range(2))
        self.last_loss, self.rises = torch.full_like(self.size, torch.inf), torch.zeros_like(self.size)
        self.halved = torch.ones_like(self.size, dtype=torch.bool)

    def __call__(self, current: Iterate, ball: Ball) -> Tensor:
        rows, points, gradient = current.rows, current.points, current.gradient
        self.rises[rows] += current.loss > self.last_loss[rows]
        self.last_loss[rows] = current.loss
        better = current.loss > self.best_loss[rows]
        for record, value in (
            (self.best_loss, current.loss),
            (self.best_points, points),
            (self.best_gradient, gradient),
        ):
            put(record, rows, better, value)

        if current.step in self.windows:
            go_back = per_image(self._review(self.windows[current.step])[rows])
            points = torch.where(go_back, self.best_points[rows], points)
            gradient = torch.where(go_back, self.best_gradient[rows], gradient)

        aim = ball.project(points + per_image(self.size[rows]) * gradient.sign())
        if current.step:
            aim = points + 0.75 * (aim - points) + 0.25 * (points - self.previous[rows])
        self.previous[rows] = points
        return aim

    def _review(self, window: int) -> Tensor:
        stalled = ~self.halved & (self.best_loss <= self.reviewed_loss)
        self.halved = (self.rises <= 0.75 * window) | stalled
        self.size = torch.where(self.halved, self.size / 2, self.size)
        self.reviewed_loss = self.best_loss.clone()
        self.rises.zero_()
        return self.halved
