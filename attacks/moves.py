"""Where a search starts and how it steps."""

import torch
from torch import Tensor

from .loop import Move


def uniform_start(images: Tensor, eps: float, generator: torch.Generator | None) -> Tensor:
    return torch.empty_like(images).uniform_(-eps, eps, generator=generator).add_(images)


def sign_steps(step_size: float) -> Move:
    return lambda current, ball: current.points.add(current.gradient.sign(), alpha=step_size)
