"""Adversarial weight perturbation (Wu et al. 2020), which any method can have."""

import torch
from torch import Tensor, nn
from torch.func import functional_call

from .batch import LossOfNetwork


def at_worse_weights(model: nn.Module, loss: LossOfNetwork, gamma: float) -> Tensor:
    """The loss once each layer has moved up it, by `gamma` times that layer's norm. Biases and batch norm stay.

    The model's own weights are never changed, so there is nothing to move back after the update.
    """
    layers = {name: weight for name, weight in model.named_parameters() if weight.ndim > 1 and weight.requires_grad}
    trial = {name: weight.detach().requires_grad_() for name, weight in layers.items()}
    statistics = {name: buffer.clone() for name, buffer in model.named_buffers()}  # a trial must not count in them
    before = loss(lambda images: functional_call(model, trial | statistics, images))
    slopes = torch.autograd.grad(before, list(trial.values()), materialize_grads=True)
    moved = {
        name: weight + slope / slope.norm().clamp(min=1e-20) * (gamma * weight.detach().norm())
        for (name, weight), slope in zip(layers.items(), slopes, strict=True)
    }
    return loss(lambda images: functional_call(model, moved, images))
