"""Calling a model as people wrote it: it may work in place, wrap its output, or squeeze away a batch of one."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from .memory import tolerating

EXPORT_REMEDY = "torch.export.export(net.eval(), (two_images,), dynamic_shapes=({0: torch.export.Dim.AUTO},))"


def call(model: nn.Module, images: Tensor) -> Tensor:
    """The model's logits. It is given a copy of the images."""
    if len(images) != 1:
        return _call(model, images)
    with tolerating(RuntimeError, ValueError, IndexError):
        return _call(model, images)
    return _call(model, torch.cat([images, images]))[:1]


def _call(model: nn.Module, images: Tensor) -> Tensor:
    try:
        output = model(images.clone())
    except (AssertionError, RuntimeError) as error:
        exported = any(isinstance(part, torch.fx.GraphModule) for part in model.modules())
        if exported and any(words in str(error) for words in ("size()[0]", "shape[0]")):
            raise ValueError(f"the model was exported for one batch size. Export it with {EXPORT_REMEDY}") from error
        raise
    logits = output if isinstance(output, Tensor) else _unwrap(output, model, len(images))
    if logits.ndim > 2 and logits.shape[1:].numel() == logits.shape[1]:  # the end of a network without linear layers
        logits = logits.flatten(1)
    if logits.ndim != 2 or len(logits) != len(images) or logits.shape[1] < 2:
        raise ValueError(
            f"the model must return logits of shape [N, classes], not {list(logits.shape)}" + _hint(logits)
        )
    logits = logits if logits.is_floating_point() else logits.float()
    return logits if images.is_cpu else logits.to(images.device)  # they may have been through NumPy


def _unwrap(output: Any, model: nn.Module, count: int) -> Tensor:
    if isinstance(output, np.ndarray):
        return torch.tensor(output)
    named = output.get("logits") if isinstance(output, Mapping) else getattr(output, "logits", None)
    if isinstance(named, Tensor):
        return named
    parts = list(output.values()) if isinstance(output, Mapping) else output if isinstance(output, list | tuple) else []
    tables = [part for part in parts if isinstance(part, Tensor) and part.ndim == 2 and len(part) == count]
    tables = [table for table in tables if table.shape[1] > 1]
    if len({table.shape for table in tables}) > 1:  # features go on into a layer, and logits don't
        layer_inputs = {weight.shape[1] for weight in model.parameters() if weight.ndim == 2}
        tables = [table for table in tables if table.shape[1] not in layer_inputs]
    if len({table.shape for table in tables}) != 1:
        raise ValueError(
            f"can't tell the logits in the {type(output).__name__} that the model returns. Name them, as in "
            "net.register_forward_hook(lambda module, inputs, output: output[0])"
        )
    return tables[0]


def _hint(output: Tensor) -> str:
    if output.shape[1:].numel() != 1:
        return ""
    if output.is_floating_point():
        return ". For one logit z of shape [N, 1], return torch.cat([-z, z], 1)"
    return ". For labels, return torch.nn.functional.one_hot(labels, classes)"
