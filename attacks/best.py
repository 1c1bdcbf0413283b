"""Keeping the best point of a search, and stopping work on an image once it is really broken."""

import torch
from torch import Tensor

from .loop import Iterate
from .losses import margin, succeeded
from .problem import Problem


class Best:
    """A stopping rule for `ascend`. Quick logits only suggest a success; the exact model has to confirm it."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.points = problem.images.clone()
        self.margins = problem.images.new_full((len(problem.images),), -torch.inf)
        self.broken = torch.zeros_like(self.margins, dtype=torch.bool)

    def __call__(self, current: Iterate) -> Tensor:
        labels, targeted = self.problem.labels[current.rows], self.problem.targeted
        self._keep(current.rows, current.points, margin(current.logits, labels, targeted))
        likely = succeeded(current.logits, labels, targeted)
        if likely.any():
            self.judge(current.rows[likely], current.points[likely])
        return self.broken[current.rows]

    def finish(self, last: Tensor) -> "Best":
        """Judge the best points, which quick logits may have missed, and the last, which the loop never sees."""
        for points in (self.points.clone(), last):
            if len(rows := (~self.broken).nonzero()[:, 0]):
                self.judge(rows, points[rows])
        return self

    def judge(self, rows: Tensor, points: Tensor) -> None:
        labels, targeted = self.problem.labels[rows], self.problem.targeted
        success, logits = self.problem.victim.judge(points, labels, targeted)
        self._record(rows, points, margin(logits, labels, targeted), success)

    def merge(self, rows: Tensor, other: "Best") -> None:
        """Take in a search that ran on these rows."""
        self._record(rows, other.points, other.margins, other.broken)

    def _record(self, rows: Tensor, points: Tensor, margins: Tensor, success: Tensor) -> None:
        self._keep(rows, points, margins)
        self.points[rows[success]] = points[success]
        self.broken[rows[success]] = True

    def _keep(self, rows: Tensor, points: Tensor, margins: Tensor) -> None:
        better = margins > self.margins[rows]
        self.points[rows[better]] = points[better]
        self.margins[rows[better]] = margins[better]
