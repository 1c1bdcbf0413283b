"""Running a model without changing it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn

LARGE_MODEL_PARAMETERS = 5_000_000


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode for a while. Each module gets its own flag back, so that a frozen batch norm stays frozen."""
    flags = [(module, module.training) for module in model.modules()]
    try:
        if any(flag for _, flag in flags):
            model.eval()
        yield
    finally:
        for module, flag in flags:
            if module.training != flag:  # setting a module's attribute is slow
                module.training = flag


def device_of(parameters: Sequence[Tensor], images: Tensor) -> torch.device:
    return parameters[0].device if parameters else images.device


def batch_size_for(parameters: Sequence[Tensor], images: Tensor) -> int:
    """How many of these images to process at once. On a CPU, batches that stay near the cache are the quickest."""
    is_large = sum(map(Tensor.numel, parameters)) > LARGE_MODEL_PARAMETERS
    size = max(1, min(32 if is_large else 256, 2**19 // (images.shape[-2] * images.shape[-1])))
    return size * (4 if device_of(parameters, images).type == "cuda" else 1)


def logits(model: nn.Module, images: Tensor) -> Tensor:
    """The model's outputs in its own precision and in eval mode, for any number of images."""
    parameters = list(model.parameters())
    device = device_of(parameters, images)
    with evaluating(model), torch.no_grad():
        outputs = [model(batch.to(device)) for batch in images.split(batch_size_for(parameters, images))]
    return torch.cat(outputs).to(images.device)


def predict(model: nn.Module, images: Tensor) -> Tensor:
    """The top class of each image."""
    return logits(model, images).argmax(1)
