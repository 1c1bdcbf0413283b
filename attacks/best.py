"""Keeping the best point of a search, and stopping work on an image once it is really broken."""

import torch
from torch import Tensor

from .loop import Iterate, per_image, put
from .losses import margin, succeeded
from .norms.base import rounded
from .problem import Problem


class Best:
    """A stopping rule for `ascend`. Quick logits only suggest a success; the exact model has to confirm it."""

    def __init__(self, problem: Problem, is_noisy: bool = False) -> None:
        self.problem, self.is_noisy = problem, is_noisy or problem.victim.is_random
        self.points = problem.images.clone()
        self.margins = problem.images.new_full((len(problem.images),), -torch.inf)
        self.broken = torch.zeros_like(self.margins, dtype=torch.bool)
        self.waiting: tuple[Tensor, Tensor] | None = None  # which images may have fallen since the last look, and where

    def __call__(self, current: Iterate) -> Tensor:
        victim, labels, targeted = self.problem.victim, self.problem.labels[current.rows], self.problem.targeted
        margins, likely = margin(current.logits, labels, targeted), succeeded(current.logits, labels, targeted)
        if self.is_noisy:  # the highest of noisy margins is only the luckiest
            if len(kept := likely.nonzero()[:, 0]):
                points = self.problem.roundable(current.points[kept], current.rows[kept])
                sure = victim.confirm(points, labels[kept], targeted)
                kept = kept[sure]
                self._record(current.rows[kept], points[sure], margins[kept], likely[kept])
        else:
            self._keep(current.rows, current.points, margins)
            if current.looks and self.waiting is None:
                self._judge_some(current.rows, likely, current.points)
            else:
                self._judge_at_the_next_look(current, likely)
        return self.broken[current.rows]

    def _judge_at_the_next_look(self, current: Iterate, likely: Tensor) -> None:
        """Each image's first likely success, and if that is none, its best point."""
        rows, points = current.rows, current.points
        if self.waiting is not None:
            earlier, first = self.waiting
            likely, points = likely | earlier, torch.where(per_image(earlier), first, points)
        self.waiting = None if current.looks else (likely, points)
        if current.looks:
            best = self.points[rows]
            self._judge_some(rows, likely, points)
            self._judge_some(rows, likely & ~self.broken[rows], best)

    def _judge_some(self, rows: Tensor, chosen: Tensor, points: Tensor) -> None:
        if chosen.any():
            self.judge(rows[chosen], points[chosen])

    def finish(self, last: Tensor) -> "Best":
        """Judge the best points, which quick logits may have missed, and the last, which the loop never sees."""
        for points in [last] if self.is_noisy else [self.points.clone(), last]:
            if len(rows := (~self.broken).nonzero()[:, 0]):
                self.judge(rows, points[rows])
        return self

    def judge(self, rows: Tensor, points: Tensor) -> None:
        victim, labels, targeted = self.problem.victim, self.problem.labels[rows], self.problem.targeted
        points = self.problem.roundable(points, rows)
        success, logits = victim.judge(points, labels, targeted)
        if self.problem.in_whole_levels and success.any():
            success &= victim.confirm(rounded(points), labels, targeted)
        self._record(rows, points, margin(logits, labels, targeted), success)

    def merge(self, rows: Tensor, other: "Best") -> None:
        """Take in a search that ran on these rows."""
        self._record(rows, other.points, other.margins, other.broken)

    def _record(self, rows: Tensor, points: Tensor, margins: Tensor, success: Tensor) -> None:
        self._keep(rows, points, margins)
        put(self.points, rows, success, points)
        put(self.broken, rows, success, success)

    def _keep(self, rows: Tensor, points: Tensor, margins: Tensor) -> None:
        better = margins > self.margins[rows]
        put(self.points, rows, better, points)
        put(self.margins, rows, better, margins)
