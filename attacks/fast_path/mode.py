"""A function mode that stands between the model and torch, and swaps in quicker forms of its layers."""

from collections.abc import Callable
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ...models.calling import call
from ...models.hardware import has_native_bf16
from .folding import Fold, Trace
from .kernels import FrozenConvolution, average_pool, keep_layout

HEADS = {Tensor.flatten, torch.flatten, Tensor.view, Tensor.reshape, F.adaptive_avg_pool2d}


class FastPath(TorchFunctionMode):
    """Weights are frozen, channels-last and, where the hardware has it, bf16. With `fold`, batch norms join them."""

    def __init__(self, model: nn.Module, device: torch.device, *, fold: bool) -> None:
        super().__init__()
        self.model, self.device = model, device
        self.dtype = torch.bfloat16 if has_native_bf16(device) else torch.float32
        # Only the model's own tensors are known to stay the same from pass to pass. The rest is left to autocast.
        self.own = {id(tensor) for tensor in chain(model.parameters(), model.buffers())}
        self.copies: dict[int, Tensor] = {}
        self.convolutions: dict[tuple[Any, ...], FrozenConvolution] = {}
        self.folded_weights: dict[int, Fold] = {}
        self.folded_norms: set[int] = set()
        self.trace = Trace(self.own) if fold else None
        self.handlers: dict[Any, Callable[..., Any]] = {
            torch.conv2d: self._convolve,
            F.linear: self._linear,
            F.batch_norm: self._normalise,
            F.avg_pool2d: average_pool,
            Tensor.view: _view,
        }

    def run(self, images: Tensor) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16), self:
            logits = call(self.model, images)
        if self.trace:
            self.folded_weights, self.folded_norms = self.trace.folds()
            self.trace, self.convolutions = None, {}
        return logits

    __call__ = run

    def thaw(self) -> None:
        """The weights have changed, so the next pass freezes them again."""
        self.copies, self.convolutions = {}, {}

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in HEADS and args:
            keep_layout(args[0])
        result = self.handlers.get(func, func)(*args, **(kwargs or {}))
        if self.trace:
            self.trace.note(func, args, kwargs or {}, result)
        return result

    def _convolve(
        self, input: Tensor, weight: Tensor, bias: Tensor | None = None, *geometry: Any, **named: Any
    ) -> Tensor:
        if named or id(weight) not in self.own or not (bias is None or id(bias) in self.own):
            return torch.conv2d(input, weight, bias, *geometry, **named)
        key = (id(weight), id(bias), input.shape[1:], *geometry)
        if key not in self.convolutions:
            weight, bias = weight.detach(), None if bias is None else bias.detach()
            if key[0] in self.folded_weights:
                scale, bias = self.folded_weights[key[0]]()
                weight = weight * scale.view(-1, 1, 1, 1)
            self.convolutions[key] = FrozenConvolution(weight, bias, geometry, self.dtype, pack=not self.trace)
        return self.convolutions[key](input)

    def _linear(self, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        if input.ndim == 2:  # a head is cheap, and logits in bf16 would have only two or three digits
            with torch.autocast(self.device.type, enabled=False):
                return F.linear(input.to(weight.dtype), weight, bias)
        return F.linear(input, self._frozen(weight), self._frozen(bias))

    def _normalise(self, input: Tensor, running_mean: Any, *args: Any, **options: Any) -> Tensor:
        return input if id(running_mean) in self.folded_norms else F.batch_norm(input, running_mean, *args, **options)

    def _frozen(self, tensor: Any) -> Any:
        if id(tensor) in self.own and id(tensor) not in self.copies:
            self.copies[id(tensor)] = tensor.detach().to(self.dtype)
        return self.copies.get(id(tensor), tensor)


def _view(tensor: Tensor, *shape: Any, **options: Any) -> Tensor:
    """Many models flatten with view(), which a channels-last tensor refuses."""
    if options or tensor.is_contiguous() or isinstance(shape[0], torch.dtype):
        return tensor.view(*shape, **options)
    return tensor.reshape(*shape)
