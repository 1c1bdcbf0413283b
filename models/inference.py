"""Running a model without changing it."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext

import torch
from torch import Tensor, nn

from .calling import call
from .memory import free_bytes, halving, slices
from .precision import true_fp32

LARGE_MODEL_PARAMETERS = 5_000_000
LARGEST_GPU_BATCH = 1024
BYTES_PER_PIXEL = 2048  # with a byte for each weight, about what a pass in fp32 keeps of an image


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Eval mode for a while. Each module gets its own flag back, so that a frozen batch norm stays frozen."""
    flags = [(module, getattr(module, "training", False)) for module in model.modules()]  # torch.jit.freeze drops it
    try:
        if any(flag for _, flag in flags):
            _to_eval_mode(model)
        yield
    finally:
        for module, flag in flags:
            if getattr(module, "training", False) != flag:  # setting a module's attribute is slow
                module.training = flag


def _to_eval_mode(model: nn.Module) -> None:
    try:
        model.eval()
    except NotImplementedError:  # an exported module's mode is part of its graph
        model.training = False
        for child in model.children():
            _to_eval_mode(child)


def uncompiled() -> AbstractContextManager[object]:
    """Run compiled modules as plain ones: an attack's batches keep shrinking, and each size would be compiled anew."""
    return torch.compiler.set_stance("force_eager") if "torch._dynamo" in sys.modules else nullcontext()


def device_of(parameters: Sequence[Tensor], images: Tensor) -> torch.device:
    return parameters[0].device if parameters else images.device


def batch_size_for(parameters: Sequence[Tensor], images: Tensor) -> int:
    """How many of these images to process at once. On a CPU, batches that stay near the cache are the quickest."""
    weights, pixels = sum(map(Tensor.numel, parameters)), images.shape[-2] * images.shape[-1]
    if (device := device_of(parameters, images)).type == "cuda":
        fitting = free_bytes(device) // 2 // (weights + BYTES_PER_PIXEL * pixels)
        # A power of two, so that a little more or less free memory rarely changes a seeded result.
        return min(LARGEST_GPU_BATCH, 1 << max(0, fitting.bit_length() - 1))
    return max(1, min(32 if weights > LARGE_MODEL_PARAMETERS else 256, 2**19 // pixels))


def logits(model: nn.Module, images: Tensor) -> Tensor:
    """The model's outputs in its own precision and in eval mode, for any number of images."""
    parameters = list(model.parameters())
    device, batches = device_of(parameters, images), slices(len(images), batch_size_for(parameters, images))
    with evaluating(model), torch.no_grad(), true_fp32(device):
        outputs = list(halving(lambda rows: call(model, images[rows].to(device)), batches))
    return torch.cat(outputs).to(images.device)


def predict(model: nn.Module, images: Tensor) -> Tensor:
    """The top class of each image."""
    return logits(model, images).argmax(1)
