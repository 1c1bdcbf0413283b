"""The projected-step loop. Attacks and training differ only in the pieces that they plug into it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count

import torch
from torch import Tensor


@dataclass(frozen=True)
class Ball:
    """The images within eps of the originals, in L-inf, that are still in [0, 1]."""

    low: Tensor
    high: Tensor

    @classmethod
    def around(cls, images: Tensor, eps: float) -> "Ball":
        return cls((images - eps).clamp_(min=0), (images + eps).clamp_(max=1))

    def project(self, points: Tensor) -> Tensor:
        return points.clamp(self.low, self.high)


@dataclass(frozen=True)
class Iterate:
    """Where the search stands. `rows` are the positions, in the first batch, of the images still being worked on."""

    step: int
    rows: Tensor
    points: Tensor
    logits: Tensor
    loss: Tensor
    gradient: Tensor

    def only(self, keep: Tensor) -> "Iterate":
        parts = (self.rows, self.points, self.logits, self.loss, self.gradient)
        return Iterate(self.step, *(part[keep] for part in parts))


Probe = Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]  # points, rows -> logits, loss, gradient
Move = Callable[[Iterate, Ball], Tensor]  # -> the next points, before projection
Stop = Callable[[Iterate], Tensor]  # -> which images to leave where they are


def ascend(probe: Probe, move: Move, start: Tensor, ball: Ball, steps: int | None, stop: Stop | None = None) -> Tensor:
    """Climb the loss inside the ball. With `steps=None` it goes on until `stop` has released every image."""
    points = ball.project(start)
    result = torch.empty_like(points)
    rows = torch.arange(len(points), device=points.device)
    for step in count() if steps is None else range(steps):
        current = Iterate(step, rows, points, *probe(points, rows))
        if stop is not None and (done := stop(current)).any():
            result[rows[done]] = points[done]
            if done.all():
                return result
            current, ball = current.only(~done), Ball(ball.low[~done], ball.high[~done])
            rows = current.rows
        points = ball.project(move(current, ball))
    result[rows] = points
    return result
