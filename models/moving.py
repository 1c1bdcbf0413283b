"""Running a model that lives on the CPU on the GPU."""

import copy
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from .calling import call
from .hardware import best_device
from .inference import evaluating
from .memory import KEPT


@contextmanager
def on_best_device(model: nn.Module, images: Tensor) -> Iterator[None]:
    """For a while, a model in eval mode has its tensors on the GPU. One that fails there stays, with a warning."""
    device, parameters = best_device(), list(model.parameters())
    with ExitStack() as stack:
        if device.type != "cpu" and any(parameter.is_cpu for parameter in parameters):
            sample = images[:1].to(next((p.dtype for p in parameters if p.is_floating_point()), images.dtype))
            try:
                stack.enter_context(_swapped(model, device))
                with torch.no_grad():
                    call(model, sample.to(device))
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # a step in NumPy, Pillow or OpenCV fails in a way of its own
                stack.close()
                with torch.no_grad():
                    call(model, sample.cpu())  # if this fails too, the GPU is not the cause
                cause = str(error).partition("\n")[0]
                warnings.warn(f"the model runs on the CPU, since on the GPU it fails with: {cause}", stacklevel=1)
        yield


def copy_on_best_device(model: nn.Module, images: Tensor) -> nn.Module:
    model = copy.deepcopy(model)
    if best_device().type == "cpu":
        return model
    with evaluating(model), on_best_device(model, images):
        return copy.deepcopy(model)


@contextmanager
def _swapped(model: nn.Module, device: torch.device) -> Iterator[None]:
    """The modules stay the same objects, unlike a copy's, so a hook or a lambda that refers to one goes on working.

    The latest model's twins are filled again rather than made anew, so that passes recorded on them still hold.
    """
    earlier, twins = KEPT.get("twins", {}), WeakIdKeyDictionary()
    KEPT["twins"] = twins  # type: ignore[assignment]

    def twin_of(tensor: Tensor) -> Tensor:
        if tensor not in twins:
            twin = earlier.get(tensor)
            if twin is not None and (twin.shape, twin.dtype) == (tensor.shape, tensor.dtype):
                twin.detach().copy_(tensor.detach())
            else:
                twin = tensor.detach().to(device)
            is_new_parameter = isinstance(tensor, nn.Parameter) and not isinstance(twin, nn.Parameter)
            twins[tensor] = nn.Parameter(twin, tensor.requires_grad) if is_new_parameter else twin
        found: Tensor = twins[tensor]
        return found

    tables: list[Any] = [table for part in model.modules() for table in (part._parameters, part._buffers, vars(part))]
    before = [dict(table.items()) for table in tables]
    try:
        for table, values in zip(tables, before, strict=True):
            for name, value in values.items():
                if isinstance(value, Tensor) and value.is_cpu:
                    table[name] = twin_of(value)
        earlier = {}
        yield
    finally:
        for table, values in zip(tables, before, strict=True):
            for name, value in list(table.items()):
                if isinstance(value, Tensor) and not value.is_cpu:  # also what the model itself has put by since
                    if name in values:
                        table[name] = values[name]
                    else:
                        del table[name]
