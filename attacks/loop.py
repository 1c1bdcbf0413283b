"""The projected-step loop. Attacks and training differ only in the pieces that they plug into it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Ball:
    """The images within eps of the originals, in L-inf, that are still in [0, 1]."""

    low: Tensor
    high: Tensor

    @classmethod
    def around(cls, images: Tensor, eps: float) -> "Ball":
        """The bounds are values of the images' own dtype, rounded inwards, so no rounding can break the budget."""
        exact = images.double()
        bounds = []
        for offset in (-eps, eps):
            bound = (exact + offset).clamp_(0, 1).to(images.dtype)
            bound = torch.where((bound - exact).abs_() > eps, bound.nextafter(images), bound)
            bounds.append(bound.to(torch.promote_types(images.dtype, torch.float32)))
        return cls(*bounds)

    def project(self, points: Tensor) -> Tensor:
        return points.clamp(self.low, self.high)

    def only(self, keep: Tensor) -> "Ball":
        return Ball(self.low[keep], self.high[keep])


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


def ascend(probe: Probe, move: Move, start: Tensor, ball: Ball, steps: int, stop: Stop | None = None) -> Tensor:
    """Climb the loss inside the ball. Each image ends at its last iterate, or where `stop` released it."""
    points = ball.project(start)
    result = torch.empty_like(points)
    rows = torch.arange(len(points), device=points.device)
    for step in range(steps):
        current = Iterate(step, rows, points, *probe(points, rows))
        if stop is not None and (done := stop(current)).any():
            result[rows[done]] = points[done]
            if done.all():
                return result
            current, ball = current.only(~done), ball.only(~done)
            rows = current.rows
        points = ball.project(move(current, ball))
    return points if stop is None else result.index_copy_(0, rows, points)


def per_image(values: Tensor) -> Tensor:
    """One value for each image, shaped to combine with the images."""
    return values.view(-1, 1, 1, 1)
