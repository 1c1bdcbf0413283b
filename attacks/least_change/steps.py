"""A step along the decision boundary in each norm. It is a share of the change so far, so it suits any scale."""

from collections.abc import Callable

from torch import Tensor

from ..norms import L2, LINF
from ..norms.base import TINY, room_towards, total

Step = Callable[[Tensor, Tensor, Tensor, float], Tensor]  # images, change, direction, pace -> the next change


def _in_linf(images: Tensor, change: Tensor, direction: Tensor, pace: float) -> Tensor:
    return LINF.step(change, direction, pace * LINF.size(change))


def _in_l2(images: Tensor, change: Tensor, direction: Tensor, pace: float) -> Tensor:
    return L2.step(change, direction, pace * L2.size(change))


def _in_l1(images: Tensor, change: Tensor, direction: Tensor, pace: float) -> Tensor:
    typical = total(change.square()) / total(change.abs()).clamp_(min=TINY)
    steepest = (direction.abs() * room_towards(direction, images).sign_()).amax((1, 2, 3), True)
    return change.addcmul(direction, 2 * pace * typical / steepest.clamp_(min=TINY))


def _in_l0(images: Tensor, change: Tensor, direction: Tensor, pace: float) -> Tensor:
    steepest = (direction.abs() * room_towards(direction, images)).amax((1, 2, 3), True)
    return change.addcdiv(direction, steepest.clamp_(min=TINY), value=pace)


STEPS: dict[str, Step] = {"linf": _in_linf, "l2": _in_l2, "l1": _in_l1, "l0": _in_l0}
