"""Following the images through one pass of a model, and mending the gradient wherever it is lost."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode
from torch.utils.weak import WeakIdKeyDictionary

from .by_hand import with_gradient_of

STEPS = {
    getattr(owner, name) for owner in (torch, Tensor) for name in ("round", "floor", "ceil", "trunc", "fix", "sign")
}
STEPS_IN_PLACE = {Tensor.round_, Tensor.floor_, Tensor.ceil_, Tensor.trunc_, Tensor.sign_}
FLOOR_DIVISIONS = {torch.floor_divide, Tensor.floor_divide, Tensor.__floordiv__}
MASKINGS = {torch.mul, Tensor.mul, torch.where, Tensor.where, torch.masked_fill, Tensor.masked_fill}
RESCALINGS = {torch.div, Tensor.div}
SOFTMAXES = {F.softmax, torch.softmax, Tensor.softmax}
TO_NUMPY = {Tensor.numpy, Tensor.__array__}
DETACHES = {Tensor.detach, torch.detach, Tensor.data.__get__}  # type: ignore[attr-defined]
NOTHING = torch.empty(0)


class Place(IntEnum):
    """Where a tensor stands on the way from the images to the answer."""

    ELSEWHERE = 0
    BEFORE_NETWORK = 1
    IN_NETWORK = 2


class Following(TorchFunctionMode):
    """A network begins where a tensor meets a parameter. One that gets there without its gradient goes to `reconnect`.

    Whatever comes from the images is recorded by autograd, even under the model's own `no_grad`.
    """

    def __init__(self, classes: int, reconnect: Callable[[Tensor], Tensor], lifts_masks: bool) -> None:
        super().__init__()
        self.classes, self.reconnect, self.lifts_masks = classes, reconnect, lifts_masks
        self.records = torch.is_grad_enabled()
        self.places = WeakIdKeyDictionary()
        self.lost: dict[torch.Size, Tensor] = {}  # the latest activations of each shape to leave autograd
        self.has_rounded = self.has_rejoined = self.has_masked = False
        self.heads: list[Tensor] = []  # each network's logits, before anything is done to them
        self.softmax: tuple[Tensor, Tensor] | None = None  # the latest one's input and output

    @contextmanager
    def watching(self) -> Iterator[None]:
        """A function mode can't see into TorchScript, so such a module counts as a single layer."""

        def before(module: nn.Module, args: Any) -> Any:
            is_layer = isinstance(module, torch.jit.ScriptModule) and args and isinstance(args[0], Tensor)
            return (self._entering(args[0]), *args[1:]) if is_layer else None

        def after(module: nn.Module, args: Any, output: Any) -> Any:
            if isinstance(module, torch.jit.ScriptModule) and isinstance(output, Tensor) and self._place_of(args):
                if self.records and not output.requires_grad:
                    output = self._recorded(module.forward, args, {})
                self._note(args[0], output, Place.IN_NETWORK)
            return output

        hooks = nn.modules.module
        with (
            warnings.catch_warnings(),
            hooks.register_module_forward_pre_hook(before),
            hooks.register_module_forward_hook(after),
            self,
        ):
            warnings.filterwarnings("ignore", ".*global hooks")  # a compiled module fires them twice, to no harm
            yield

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, first = kwargs or {}, args[0] if args else None
        is_layer = (
            isinstance(first, Tensor) and not isinstance(first, nn.Parameter) and _has_parameter(args[1:], kwargs)
        )
        if is_layer:
            args = (self._entering(args[0]), *args[1:])
        place = self._place_of((*args, *kwargs.values()))
        if not place:
            return func(*args, **kwargs)
        if func in TO_NUMPY or func in DETACHES:
            result = func(args[0].detach(), *args[1:], **kwargs)
        elif place is Place.IN_NETWORK and (masked := self._masked(func, args)) is not None:
            result = self._recorded(with_gradient_of, [func(*args, **kwargs), masked], {})
        else:
            result = self._recorded(self._smoothly(func), args, kwargs)
        if func in SOFTMAXES and args:
            self.softmax = args[0], result
        self._note(
            first, first if func is Tensor.__setitem__ else result, Place.IN_NETWORK if is_layer else place, func
        )
        return result

    def _place_of(self, values: Any) -> Place:
        if isinstance(values, list | tuple):
            return max(map(self._place_of, values), default=Place.ELSEWHERE)
        return self.places.get(values, Place.ELSEWHERE) if isinstance(values, Tensor) else Place.ELSEWHERE

    def _entering(self, tensor: Tensor) -> Tensor:
        if self._place_of(tensor) or not tensor.is_floating_point():
            return tensor
        if not tensor.requires_grad:  # else it came through code that we can't see, such as an autograd function
            lost = self.lost.get(tensor.shape)
            self.has_rejoined |= lost is not None and self.records
            tensor = self._recorded(
                self.reconnect if lost is None else lambda t: with_gradient_of(t, lost), [tensor], {}
            )
        if tensor.requires_grad or not self.records:
            self.places[tensor] = Place.IN_NETWORK
        return tensor

    def _recorded(self, func: Any, args: Any, kwargs: Any) -> Any:
        if not self.records or torch.is_grad_enabled():
            return func(*args, **kwargs)
        with torch.inference_mode(False), torch.enable_grad():
            args = [arg.clone() if isinstance(arg, Tensor) and arg.is_inference() else arg for arg in args]
            return func(*args, **kwargs)

    def _masked(self, func: Any, args: Any) -> Tensor | None:
        """The activations that this call prunes, or scales up after pruning, if their gradient is to pass whole."""
        if func not in MASKINGS and not (self.has_masked and func in RESCALINGS):
            return None
        tensors = [arg for arg in args if isinstance(arg, Tensor)]
        followed = [tensor for tensor in tensors if self._place_of(tensor)]
        if len(tensors) < 2 or any(tensor.shape != tensors[0].shape for tensor in tensors):
            return None
        self.has_masked |= len(followed) < len(tensors)
        return followed[0] if self.lifts_masks and (len(followed) < len(tensors) or func in RESCALINGS) else None

    def _smoothly(self, func: Any) -> Any:
        """Rounding passes its gradient straight through."""
        self.has_rounded |= func in STEPS or func in STEPS_IN_PLACE or func in FLOOR_DIVISIONS
        if func in STEPS:
            return lambda x, *rest, **named: with_gradient_of(func(x, *rest, **named), x)
        if func in STEPS_IN_PLACE:
            return lambda x, *rest, **named: x.copy_(with_gradient_of(func(x.detach().clone(), *rest, **named), x))
        if func in FLOOR_DIVISIONS:
            return lambda x, divisor: with_gradient_of(func(x, divisor), x / divisor)
        return func

    def _note(self, first: Any, result: Any, place: Place, func: Any = None) -> None:
        source = first if isinstance(first, Tensor) else NOTHING
        for output in result if isinstance(result, list | tuple) else [result]:
            if isinstance(output, Tensor) and output.is_floating_point() and func not in DETACHES:
                if output.requires_grad or not self.records:
                    self.places[output] = place
                is_new = source is first and source.shape[-1:] != (self.classes,)
                if place is Place.IN_NETWORK and is_new and output.shape[1:] == (self.classes,):
                    self.heads.append(output)
            elif isinstance(output, Tensor | np.ndarray) and self.places.get(source) is Place.IN_NETWORK:
                self.lost[source.shape] = source


def _has_parameter(args: Any, kwargs: dict[str, Any]) -> bool:
    return any(isinstance(value, nn.Parameter) for value in (*args, *kwargs.values()))
