"""Running a model without changing it."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

import torch
from torch import Tensor, nn


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode for a while. Each module gets its own flag back, so that a frozen batch norm stays frozen."""
    flags = [(module, module.training) for module in model.modules()]
    try:
        model.eval()
        yield
    finally:
        for module, flag in flags:
            module.training = flag


def device_of(model: nn.Module, default: torch.device) -> torch.device:
    return next((tensor.device for tensor in chain(model.parameters(), model.buffers())), default)


def batch_size_for(images: Tensor) -> int:
    """How many of these images to process at once. On a CPU, batches that stay near the cache are the quickest."""
    pixels = images.shape[-2] * images.shape[-1]
    return max(1, min(256, 2**18 // pixels)) * (8 if images.is_cuda else 1)


def logits(model: nn.Module, images: Tensor) -> Tensor:
    """The model's outputs in its own precision and in eval mode, for any number of images."""
    device = device_of(model, images.device)
    with evaluating(model), torch.no_grad():
        outputs = [model(batch.to(device)) for batch in images.split(batch_size_for(images))]
    return torch.cat(outputs).to(images.device)


def predict(model: nn.Module, images: Tensor) -> Tensor:
    """The top class of each image."""
    return logits(model, images).argmax(1)
