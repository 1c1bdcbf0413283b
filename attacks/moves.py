"""Where a search starts and how it steps."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor

from .loop import Ball, Iterate, Move
from .norms import LINF

StepSize = Callable[[int], float]

uniform_start = LINF.random_start


def random_signs(shape: tuple[int, ...], generator: torch.Generator) -> Tensor:
    return torch.randint(2, shape, generator=generator, device=generator.device) * 2.0 - 1


def cosine(first: float, last: float, progress: float) -> float:
    return last + (first - last) * (1 + math.cos(math.pi * min(progress, 1))) / 2


def sign_steps(step_size: float) -> Move:
    """The steepest steps of the ball's norm, which in L-inf follow the gradient's sign."""
    return lambda current, ball: ball.norm.step(current.points, current.gradient, step_size)


def momentum_steps(step_size: StepSize, decay: float, smooth: Callable[[Tensor], Tensor] | None = None) -> Move:
    """Steepest steps along a running sum of normalised gradients (Dong et al. 2018)."""
    return with_momentum(lambda current, ball: sign_steps(step_size(current.step))(current, ball), decay, smooth)


def with_momentum(plain: Move, decay: float, smooth: Callable[[Tensor], Tensor] | None = None) -> Move:
    """The same move, with that running sum in place of the gradient."""
    velocity, rows = torch.zeros(()), torch.zeros(0)

    def move(current: Iterate, ball: Ball) -> Tensor:
        nonlocal velocity, rows
        if len(rows) > len(current.rows):
            velocity = velocity[torch.isin(rows, current.rows)]
        rows = current.rows
        gradient = smooth(current.gradient) if smooth else current.gradient
        scale = gradient.abs().mean((1, 2, 3), keepdim=True).clamp_(min=1e-30)
        velocity = (gradient / scale).add_(velocity, alpha=decay)
        return plain(replace(current, gradient=velocity), ball)

    return move
