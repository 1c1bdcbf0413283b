"""FGSM and its iterated forms."""

import torch
from torch import Tensor, nn

from ..models.inference import evaluating
from .checks import check_inputs
from .gradients import loss_probe
from .loop import Ball, ascend
from .losses import cross_entropy
from .moves import sign_steps, uniform_start


def pgd(
    model: nn.Module,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    steps: int = 20,
    step_size: float | None = None,
    targeted: bool = False,
    random_start: bool = True,
    seed: int = 0,
) -> Tensor:
    """Projected gradient descent (Madry et al. 2018). It runs every step and returns the last iterate."""
    check_inputs(images, labels, eps)
    generator = torch.Generator(images.device).manual_seed(seed)
    start = uniform_start(images, eps, generator) if random_start else images
    move = sign_steps(2.5 * eps / max(steps, 1) if step_size is None else step_size)
    with evaluating(model):
        return ascend(loss_probe(model, cross_entropy, labels, targeted), move, start, Ball.around(images, eps), steps)


def fgsm(model: nn.Module, images: Tensor, labels: Tensor, *, eps: float, targeted: bool = False) -> Tensor:
    """One step of the full budget along the gradient's sign (Goodfellow et al. 2015)."""
    return pgd(model, images, labels, eps=eps, steps=1, step_size=eps, targeted=targeted, random_start=False)


def iterative_fgsm(
    model: nn.Module, images: Tensor, labels: Tensor, *, eps: float, steps: int = 10, targeted: bool = False
) -> Tensor:
    """Small sign steps from the clean image (Kurakin et al. 2017)."""
    return pgd(model, images, labels, eps=eps, steps=steps, targeted=targeted, random_start=False)
