"""A smoother backward pass through ReLUs.

A ReLU's exact gradient flips with every unit that crosses zero, and which units do is peculiar to the surrogate.
Letting nearly active units count for part leaves the directions that other networks share.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

OUT_OF_PLACE = {F.relu, torch.relu, Tensor.relu}
IN_PLACE = {torch.relu_, Tensor.relu_}


class SoftGates(TorchFunctionMode):
    """Outputs are unchanged, and the gradient is multiplied by sigmoid(sharpness * x / mean |x|)."""

    def __init__(self, sharpness: float) -> None:
        super().__init__()
        self.sharpness = sharpness

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if (func in OUT_OF_PLACE or func in IN_PLACE) and args and args[0].requires_grad:
            return _SoftReLU.apply(args[0], self.sharpness, func in IN_PLACE or kwargs.get("inplace", False))
        return func(*args, **kwargs)


class _SoftReLU(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, input: Tensor, sharpness: float, in_place: bool) -> Tensor:
        typical = input[0].abs().mean().clamp(min=1e-12)  # one image tells the layer's scale well enough
        ctx.save_for_backward((input * (sharpness / typical)).sigmoid_())
        if in_place:
            ctx.mark_dirty(input)
        return F.relu(input, in_place)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return gradient * ctx.saved_tensors[0], None, None
