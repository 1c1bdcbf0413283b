"""How a search moves in each norm. A step is a share of the distance so far, so it suits any scale."""

import torch
from torch import Tensor

from ..loop import per_image
from ..norms import L0, L1, L2, LINF, Norm
from ..norms.base import TINY, room_towards, total

L1_STRIDE, L0_STRIDE = 5.0, 2.0  # how far the steepest value goes at full pace, in typical changes
L0_LEAST_PACE = 0.3  # shorter steps would never swap one pixel for another
L0_NOISE, L0_MEMORY = 0.7, 0.7


class Steps:
    """The steps of one search, in a norm whose best changes are dense."""

    unit = 0.01  # a change so small that the model is still about linear
    thinning = 1.0  # the share of a dense change's size that a search starts with

    def __init__(self, norm: Norm, images: Tensor, generator: torch.Generator) -> None:
        self.norm, self.images, self.generator = norm, images, generator
        self.largest = norm.size(torch.ones_like(images[:1]))

    def allowed(self, radius: Tensor, best: Tensor) -> Tensor:
        """The radius to try next, given the size of the best success."""
        return radius.minimum(self.largest)

    def advance(self, change: Tensor, direction: Tensor, radius: Tensor, pace: float) -> Tensor:
        """The next change, before it is projected."""
        return self.norm.step(self._grown(change, radius), direction, pace * radius)

    def _grown(self, change: Tensor, radius: Tensor) -> Tensor:
        """Projection only shrinks, so a change that is to be larger is stretched first."""
        return change * per_image((radius / self.norm.size(change).clamp_(min=TINY)).clamp_(min=1))


class L1Steps(Steps):
    """The steepest step would move only a few values. So all move, in long strides that skip poor optima."""

    def advance(self, change: Tensor, direction: Tensor, radius: Tensor, pace: float) -> Tensor:
        size = total(change.abs())
        typical = torch.where(size > 0, total(change.square()) / size, per_image(radius))
        can_move = room_towards(direction, self.images + change) > 1e-6
        return self._grown(change, radius).addcmul_(_normalised(direction, can_move), L1_STRIDE * pace * typical)


class L0Steps(Steps):
    """Pixels that lost their place are remembered for a while, and noise lets others have a try."""

    unit, thinning = 1.0, 0.125
    wanted: Tensor | None = None  # the last change before projection

    def allowed(self, radius: Tensor, best: Tensor) -> Tensor:
        """Only fewer pixels than the best success has are worth a try. Projection rounds a radius down."""
        return super().allowed(radius, best).minimum(best - 0.01).clamp_(min=1)

    def advance(self, change: Tensor, direction: Tensor, radius: Tensor, pace: float) -> Tensor:
        direction = direction * torch.empty_like(direction).normal_(1, L0_NOISE * pace**0.5, generator=self.generator)
        direction = _normalised(direction, room_towards(direction, self.images))
        if self.wanted is not None:
            change = change.lerp(self.wanted, L0_MEMORY)
        self.wanted = change.add(direction, alpha=L0_STRIDE * max(pace, L0_LEAST_PACE))
        return self.wanted


def _normalised(direction: Tensor, room: Tensor) -> Tensor:
    """Scaled so that the most that one value can gain is 1. The floor is for images that have no room left."""
    return direction / (direction.abs() * (room + 1e-3)).amax((1, 2, 3), keepdim=True).clamp_(min=TINY)


STEPS: dict[Norm, type[Steps]] = {LINF: Steps, L2: Steps, L1: L1Steps, L0: L0Steps}
