"""Trying again on the images that are still unbroken."""

from collections.abc import Callable

import torch
from torch import Tensor

from .best import Best
from .problem import Problem


def with_restarts(search: Callable[[Problem], Tensor], restarts: int) -> Callable[[Problem], Tensor]:
    """For each image the first success, or else the try that came closest."""
    if restarts == 1:
        return search

    def restarted(problem: Problem) -> Tensor:
        best = Best(problem)
        for _ in range(restarts):
            if len(rows := torch.nonzero(~best.broken)[:, 0]):
                best.judge(rows, search(problem.only(rows)))
        return best.points

    return restarted
