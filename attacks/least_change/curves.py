"""From one run of `smallest` to the accuracy at every budget."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ... import models
from .. import norms
from ..checks import check_images, check_inputs
from ..losses import succeeded
from ..victim import Model, as_module


def distances(
    model: Model, adversarial: Tensor, images: Tensor, labels: Tensor, *, norm: str = "linf", targeted: bool = False
) -> Tensor:
    """How far each adversarial image is from its original, or infinity where it does not fool the model."""
    check_inputs(images, labels, 0)
    check_images(adversarial)
    if adversarial.shape != images.shape:
        raise ValueError(f"adversarial must have the images' shape {list(images.shape)}, not {list(adversarial.shape)}")
    dtype = torch.promote_types(images.dtype, torch.float32)
    sizes = norms.named(norm).distance(adversarial.detach().to(dtype), images.detach().to(dtype))
    logits = models.logits(as_module(model), adversarial)
    return torch.where(succeeded(logits, labels.to(logits.device), targeted), sizes, torch.inf)


def accuracy_curve(distances: Tensor, budgets: Sequence[float] | Tensor) -> Tensor:
    """For each budget, the share of the images that no change of at most that size has broken."""
    limits = torch.as_tensor(budgets, dtype=distances.dtype, device=distances.device)
    return (distances > limits[..., None]).float().mean(-1)
