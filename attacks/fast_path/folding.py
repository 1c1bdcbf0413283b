"""Finding the batch norms that can be folded into the convolution before them."""

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import chain
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

Fold = Callable[[], tuple[Tensor, Tensor]]  # a convolution's scale and new bias, from the weights as they are now


class Trace:
    """Watches one pass for convolutions whose output goes to a batch norm and nowhere else. Tensors go by their id."""

    def __init__(self, own: set[int]) -> None:
        self.own = own
        self.outputs: dict[int, tuple[Tensor, Tensor, Tensor | None]] = {}  # holding an output keeps its id its own
        self.norms: dict[int, tuple[Tensor, Tensor, dict[str, Any]]] = {}
        self.uses: Counter[int] = Counter()

    def note(self, func: Any, args: Any, kwargs: dict[str, Any], result: Any) -> None:
        if not isinstance(result, Tensor | list | tuple) or isinstance(result, torch.Size):
            return  # asking for a shape is no use of the values
        for argument in chain(args, kwargs.values()):
            self.uses.update(map(id, argument if isinstance(argument, list | tuple) else [argument]))
        if func is torch.conv2d and isinstance(result, Tensor) and len(args) > 2 and not kwargs:
            self.outputs[id(result)] = (result, args[1], args[2])
            self.uses[id(result)] = 0
        elif func is F.batch_norm and id(args[0]) in self.outputs and not kwargs["training"]:
            self.norms[id(args[0])] = (args[1], args[2], kwargs)

    def folds(self) -> tuple[dict[int, Fold], set[int]]:
        """The fold for each such convolution's weight, and the running means of the norms replaced."""
        weights: dict[int, Fold] = {}
        norms = set()
        for output, (mean, variance, options) in self.norms.items():
            _, weight, bias = self.outputs[output]
            tensors = bias, mean, variance, options["weight"], options["bias"]
            if (
                self._are_own(weight, *tensors)
                and self.uses[output] == self.uses[id(weight)] == self.uses[id(mean)] == 1
            ):
                values = map(_value, tensors, (0, 0, 1, 1, 0))
                weights[id(weight)] = partial(_scale_and_bias, options["eps"], *values)
                norms.add(id(mean))
        return weights, norms

    def _are_own(self, *tensors: Tensor | None) -> bool:
        return all(tensor is None or id(tensor) in self.own for tensor in tensors)


def _scale_and_bias(
    eps: float, bias: Any, mean: Tensor, variance: Tensor, gain: Any, shift: Any
) -> tuple[Tensor, Tensor]:
    scale = (variance + eps).rsqrt() * gain
    return scale, (bias - mean) * scale + shift


def _value(tensor: Tensor | None, default: float) -> Any:
    return default if tensor is None else tensor.detach()
