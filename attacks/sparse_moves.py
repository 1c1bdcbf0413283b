"""Steps for L1 and L0, where the steepest one moves too few values to find its way."""

import torch
from torch import Tensor

from .loop import Ball, Iterate, Move, per_image
from .moves import StepSize
from .norms import L0, L2, Radius
from .norms.base import for_each, room_towards, total

THINNING = 1.5  # a step moves this many times fewer values than are changed so far
COLOUR_STEP = 0.25
MEMORY = 0.9  # of a pixel's score, from step to step
FADING = 0.6


def changed_values(points: Tensor, images: Tensor) -> Tensor:
    return (points != images).sum((1, 2, 3))


def sparse_step(points: Tensor, gradient: Tensor, size: Radius, count: Tensor) -> Tensor:
    """An L1 step that is shared equally among each image's `count` steepest values that are free to move."""
    size = for_each(size, points)
    steepness = gradient.abs() * (room_towards(gradient, points) > 0)
    ranked = steepness.flatten(1).sort(descending=True).values
    count = count.maximum(2 * size.flatten())  # a value has room for half a unit, on average
    least = ranked.gather(1, (count.long() - 1).clamp_(0, ranked.shape[1] - 1)[:, None])
    chosen = (steepness >= per_image(least)) * steepness.sign()
    return points.addcmul(chosen * gradient.sign(), size / total(chosen).clamp_(min=1))


def l1_steps(images: Tensor, step_size: StepSize) -> Move:
    """As sparse as the change has become (Croce and Hein 2021)."""

    def move(current: Iterate, ball: Ball) -> Tensor:
        count = changed_values(current.points, images[current.rows]) / THINNING
        return sparse_step(current.points, current.gradient, step_size(current.step), count)

    return move


def pixel_steps(images: Tensor, eps: float, width: StepSize = lambda step: 1) -> Move:
    """Every pixel learns a colour and a score, and those with the best scores are painted (Zhong et al. 2024).

    While `width` lets more than eps pixels change, their paint is thinner, so that the gradient still suits the goal.
    """
    colours, scores = torch.empty_like(images), torch.zeros_like(images[:, :1])

    def move(current: Iterate, ball: Ball) -> Tensor:
        rows, gradient, clean, times = current.rows, current.gradient, images[current.rows], width(current.step + 1)
        paint = colours[rows] + COLOUR_STEP * gradient.sign() if current.step else clean + gradient.sign()
        colours[rows] = paint.clamp_(0, 1)
        gain = (gradient * (paint - clean)).sum(1, keepdim=True)
        scores[rows] = score = L2.step(MEMORY * scores[rows], gain, 1.0)
        return torch.where(L0.highest(score, eps * times), clean.lerp(paint, times**-FADING), clean)

    return move
