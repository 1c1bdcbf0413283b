"""The projected-step loop. Attacks and training differ only in the pieces that they plug into it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from ..models import hardware
from .norms import LINF, Norm, Radius

LOOK_EVERY = 8  # steps, on a GPU


@dataclass(frozen=True)
class Ball:
    """The images within eps of the originals that are still in [0, 1]. In L-inf, two bounds are all that it takes."""

    low: Tensor
    high: Tensor
    norm: Norm = LINF

    @staticmethod
    def around(images: Tensor, eps: Radius, norm: Norm = LINF) -> "Ball":
        """`eps` is one radius, or one for each image."""
        if norm is LINF:
            return Ball(*LINF.bounds(images, eps))
        low = images.new_zeros((), dtype=torch.promote_types(images.dtype, torch.float32))
        return CentredBall(low, low + 1, norm, images=images, radius=eps)

    def project(self, points: Tensor) -> Tensor:
        return points.clamp(self.low, self.high)

    def only(self, keep: Tensor) -> "Ball":
        return Ball(self.low[keep], self.high[keep])


@dataclass(frozen=True, kw_only=True)
class CentredBall(Ball):
    """The ball of any other norm. Its bounds are just 0 and 1."""

    images: Tensor
    radius: Radius

    def project(self, points: Tensor) -> Tensor:
        return self.norm.project(points, self.images, self.radius)

    def only(self, keep: Tensor) -> "Ball":
        radius = self.radius[keep] if isinstance(self.radius, Tensor) else self.radius
        return replace(self, images=self.images[keep], radius=radius)


@dataclass(frozen=True)
class Iterate:
    """Where the search stands. `rows` are the positions, in the first batch, of the images still being worked on."""

    step: int
    rows: Tensor
    points: Tensor
    logits: Tensor
    loss: Tensor
    gradient: Tensor
    looks: bool = True  # whether this step may read values, which on a GPU means waiting for it

    def only(self, keep: Tensor) -> "Iterate":
        parts = (self.rows, self.points, self.logits, self.loss, self.gradient)
        return Iterate(self.step, *(part[keep] for part in parts), self.looks)  # type: ignore[call-arg, arg-type]


Probe = Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]  # points, rows -> logits, loss, gradient
Move = Callable[[Iterate, Ball], Tensor]  # -> the next points, before projection
Stop = Callable[[Iterate], Tensor]  # -> which images to leave where they are


def ascend(
    probe: Probe, move: Move, start: Tensor, ball: Ball, steps: int, stop: Stop | None = None, *, shrink: bool = True
) -> Tensor:
    """Climb the loss inside the ball. Each image ends at its last iterate, or where `stop` released it.

    On a GPU a released image is held still, and only leaves the batch at the next look. Without `shrink` there is none.
    """
    points, held = ball.project(start), None
    result = torch.empty_like(points)
    rows = torch.arange(len(points), device=points.device)
    always_looks = not hardware.runs_ahead(points.device)
    for step in range(steps):
        looks = always_looks or (shrink and ((step + 1) % LOOK_EVERY == 0 or step + 1 == steps))
        current = Iterate(step, rows, points, *probe(points, rows), looks)
        if stop is not None:
            done = stop(current) if held is None else held | stop(current)
            held = None if looks else done
            if looks and done.any():
                result[rows[done]] = points[done]
                if done.all():
                    return result
                kept = (~done).nonzero()[:, 0]
                current, ball = current.only(kept), ball.only(kept)
                rows = current.rows
        points = ball.project(move(current, ball))
        if held is not None:
            points = torch.where(per_image(held), current.points, points)
    return points if stop is None else result.index_copy_(0, rows, points)


def put(record: Tensor, rows: Tensor, chosen: Tensor, values: Tensor) -> None:
    """Write the chosen values to their rows. On a GPU all are written, since picking some means waiting for it."""
    if hardware.runs_ahead(record.device):
        record[rows] = torch.where(chosen.view(-1, *[1] * (values.ndim - 1)), values, record[rows])
    else:
        record[rows[chosen]] = values[chosen]


def per_image(values: Tensor) -> Tensor:
    """One value for each image, shaped to combine with the images."""
    return values.view(-1, 1, 1, 1)
