"""Quicker convolutions for training in bf16 on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.grad import conv2d_weight

from ...attacks.fast_path.kernels import CHANNELS_LAST, FEW_CHANNELS, FrozenConvolution, keep_layout

POSITIONS_PER_FILTER = 16  # up to here, as with any stride, one matrix product beats oneDNN's weight gradient


@contextmanager
def quick_convolutions(model: nn.Module) -> Iterator[None]:
    may_change = getattr(model, "takes_channels_last", True)  # which an own network may not
    layers = [layer for layer in model.modules() if may_change and _is_plain(layer)]
    heads = (layer for layer in model.modules() if isinstance(layer, nn.Flatten | nn.AdaptiveAvgPool2d))
    hooks = [head.register_forward_pre_hook(lambda _, inputs: keep_layout(inputs[0])) for head in heads]
    for layer in layers:
        layer.__class__ = _QuickConv2d
    try:
        yield
    finally:
        for hook in hooks:
            hook.remove()
        for layer in layers:
            layer.__class__ = nn.Conv2d


def _is_plain(layer: nn.Module) -> bool:
    if type(layer) is not nn.Conv2d or not layer.weight.is_cpu or isinstance(layer.padding, str):
        return False
    return layer.bias is None and (layer.groups, layer.dilation, layer.padding_mode) == (1, (1, 1), "zeros")


class _QuickConv2d(nn.Conv2d):
    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and torch.is_autocast_enabled("cpu")):
            return super().forward(input)
        input = input.to(torch.bfloat16, memory_format=CHANNELS_LAST)
        geometry = (self.stride, self.padding, (1, 1), 1)
        output = FrozenConvolution(self.weight.detach(), None, geometry, torch.bfloat16, pack=True)(input)
        # A branch of its own, which autograd passes over when an attack asks for the input's gradient alone.
        branch = _WeightGradient.apply(self.weight, input.detach(), geometry, output.shape)
        joined: Tensor = _Join.apply(output, branch)
        return joined


class _Join(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, output: Tensor, branch: Tensor) -> Tensor:
        ctx.mark_dirty(output)  # or it would count as a view, which no layer may change in place
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        return gradient, gradient


class _WeightGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, input: Tensor, geometry: tuple[Any, ...], shape: torch.Size) -> Tensor:
        ctx.save_for_backward(input)
        ctx.geometry, ctx.shape = geometry, weight.shape
        return input.new_empty(()).expand(shape)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        (input,), (stride, padding, _, _) = ctx.saved_tensors, ctx.geometry
        filters, channels, height, width = ctx.shape
        is_small = stride != (1, 1) or gradient.numel() <= POSITIONS_PER_FILTER * filters**2
        if channels <= FEW_CHANNELS or not is_small:
            return conv2d_weight(input, ctx.shape, gradient, stride, padding), None, None, None
        rows = F.pad(input.permute(0, 2, 3, 1), (0, 0, padding[1], padding[1], padding[0], padding[0])).flatten(2)
        windows = rows.unfold(1, height, stride[0]).unfold(2, width * channels, stride[1] * channels)
        product = gradient.permute(0, 2, 3, 1).reshape(-1, filters).T @ windows.reshape(-1, height * width * channels)
        return product.view(filters, height, width, channels).permute(0, 3, 1, 2), None, None, None
