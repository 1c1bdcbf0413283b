"""BPDA for a step that the user points out."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn


def with_gradient_of(value: Tensor, stand_in: Tensor) -> Tensor:
    return value.detach() + (stand_in - stand_in.detach()).to(value)


class BPDA(nn.Module):
    """`step` on the way forward, and the gradient of `approximation` on the way back. By default that is the identity.

    The step gets a tensor without a gradient, and may return a tensor or an array.
    """

    def __init__(self, step: Callable[[Tensor], Any], approximation: Callable[[Tensor], Tensor] | None = None) -> None:
        super().__init__()
        self.step, self.approximation = step, approximation

    def forward(self, images: Tensor) -> Tensor:
        value = torch.as_tensor(self.step(images.detach().clone())).to(images)
        stand_in = self.approximation(images) if self.approximation else images
        if stand_in.shape != value.shape:
            shapes = f"{list(value.shape)}, and its approximation {list(stand_in.shape)}"
            raise ValueError(f"the step gives {shapes}; pass an approximation that gives the same shape")
        return with_gradient_of(value, stand_in)
