"""Layers whose backward pass is only asked for the input's gradient, in the forms that a CPU runs quickest."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

LinearMap = Callable[[Tensor], Tensor]

CHANNELS_LAST = torch.channels_last
FEW_CHANNELS = 16
ONEDNN = torch.ops.mkldnn  # the operators that torch.compile uses for frozen weights


class FrozenConvolution:
    """For inputs of one size. Torch would reorder the weights for oneDNN on every call; here that is done once."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None, geometry: tuple[Any, ...], dtype: torch.dtype, pack: bool
    ) -> None:
        self.weight = weight.to(dtype, memory_format=CHANNELS_LAST)
        self.bias = None if bias is None else bias.to(dtype)
        self.dtype = dtype
        self.geometry = geometry  # stride, padding, dilation, groups
        is_plain = geometry[2:] == ((1, 1), 1) and all(isinstance(pair, tuple) for pair in geometry[:2])
        self.packs = pack and is_plain and weight.is_cpu and torch.backends.mkldnn.is_available()
        self.forward: LinearMap | None = None
        self.backward: LinearMap | None = None

    def __call__(self, input: Tensor) -> Tensor:
        input = input.to(self.dtype, memory_format=CHANNELS_LAST)
        if not self.packs:
            return torch.conv2d(input, self.weight, self.bias, *self.geometry)
        if self.forward is None:
            self.input_shape = input.shape
            self.forward = _packed(self.weight, self.bias, self.geometry[0], self.geometry[1], input.shape)
        output: Tensor = _Linear.apply(input, self.forward, self._input_gradient)
        return output

    def _input_gradient(self, gradient: Tensor) -> Tensor:
        if self.backward is None:
            stride, padding = self.geometry[:2]
            thin = stride == (2, 2) and self.weight.shape[1] <= FEW_CHANNELS
            build = _by_sub_pixels if thin else partial(_transposed, stride=stride)
            self.backward = build(self.weight, padding, self.input_shape, gradient.shape)
            del self.weight  # both directions have their own copy now
        return self.backward(gradient.contiguous(memory_format=CHANNELS_LAST))


def average_pool(input: Tensor, *options: Any, **named: Any) -> Tensor:
    """Inception's 3x3 pooling. Its window is symmetric, so it is its own transpose, and far quicker than torch's."""
    if named or len(options) != 6 or options[:4] != (3, 1, 1, False) or options[5] is not None or not input.is_cpu:
        return F.avg_pool2d(input, *options, **named)

    def forward(values: Tensor) -> Tensor:
        return F.avg_pool2d(values, *options)

    def backward(gradient: Tensor) -> Tensor:
        if not options[4]:  # windows at the edge were divided by less than 9
            gradient = gradient / F.avg_pool2d(torch.ones_like(gradient[:1, :1]), 3, 1, 1)
        return F.avg_pool2d(gradient, 3, 1, 1)

    output: Tensor = _Linear.apply(input, forward, backward)
    return output


def keep_layout(features: Tensor) -> None:
    """A head hands back its gradient channels-first, and the layer before it is ten times as slow on mixed layouts."""
    if features.ndim == 4 and features.requires_grad:
        features.register_hook(lambda gradient: gradient.contiguous(memory_format=CHANNELS_LAST))


class _Linear(torch.autograd.Function):
    """A map whose gradient doesn't depend on its input, so nothing need be saved."""

    @staticmethod
    def forward(ctx: Any, input: Tensor, forward: LinearMap, backward: LinearMap) -> Tensor:
        ctx.transpose = backward
        return forward(input)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.transpose(gradient), None, None


def _packed(weight: Tensor, bias: Tensor | None, stride: Any, padding: Any, shape: torch.Size) -> LinearMap:
    geometry = (padding, stride, (1, 1), 1)
    packed, convolve = (
        ONEDNN._reorder_convolution_weight(weight, *geometry, shape),
        ONEDNN._convolution_pointwise.default,
    )
    return lambda input: convolve(input, packed, bias, *geometry, "none", (), "")


def _transposed(weight: Tensor, padding: Any, inputs: torch.Size, outputs: torch.Size, stride: Any) -> LinearMap:
    unreached = [(inputs[2 + axis] + 2 * padding[axis] - weight.shape[2 + axis]) % stride[axis] for axis in (0, 1)]
    geometry = (padding, unreached, stride, (1, 1), 1)
    packed = ONEDNN._reorder_convolution_transpose_weight(weight, *geometry, outputs)
    convolve = ONEDNN._convolution_transpose_pointwise.default
    return lambda gradient: convolve(gradient, packed, None, *geometry, "none", (), "")


def _by_sub_pixels(weight: Tensor, padding: Any, inputs: torch.Size, outputs: torch.Size) -> LinearMap:
    """The transpose of a stride of 2, as a plain convolution with a channel for each pixel of a 2x2 block.

    A first layer has too few input channels to fill a vector register, and this has four times as many.
    """
    filters, channels, height, width = weight.shape
    # Enough blocks to hold the kernel, and to cover a last pixel that the stride never reached.
    rows, columns = (
        max((weight.shape[axis] + 1) // 2, (padding[axis - 2] + inputs[axis] + 1) // 2 - outputs[axis] + 1)
        for axis in (2, 3)
    )
    blocks = F.pad(weight, (0, 2 * columns - width, 0, 2 * rows - height)).reshape(
        filters, channels, rows, 2, columns, 2
    )
    kernel = blocks.flip(2, 4).permute(3, 5, 1, 0, 2, 4).reshape(4 * channels, filters, rows, columns)
    convolve = _packed(kernel.contiguous(memory_format=CHANNELS_LAST), None, (1, 1), (rows - 1, columns - 1), outputs)

    def backward(gradient: Tensor) -> Tensor:
        blocked = convolve(gradient).permute(0, 2, 3, 1)
        count, down, across, _ = blocked.shape
        pixels = (
            blocked.reshape(count, down, across, 2, 2 * channels).transpose(2, 3).reshape(count, 2 * down, -1, channels)
        )
        return pixels[:, padding[0] : padding[0] + inputs[2], padding[1] : padding[1] + inputs[3]].permute(0, 3, 1, 2)

    return backward
