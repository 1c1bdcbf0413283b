"""Manifold regularisation (Jin and Rinard 2020): stability between nearby points, with no inner attack."""

from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ....attacks.norms import NORMS
from ..recipe import Recipe
from ..schedules import parse_stages, ramped
from .batch import Forward, LossOfNetwork, TrainingBatch, label_loss

GATES = (F.relu, F.relu_, torch.relu, torch.relu_, Tensor.relu, Tensor.relu_, F.silu, F.gelu, F.leaky_relu)


class HammingDistance(TorchFunctionMode):
    """Watches a pass on [x, x+, x-] for the share of units that are on for one of x+ and x- and off for the other."""

    def __init__(self, count: int, alpha: float) -> None:
        super().__init__()
        self.count, self.alpha = count, alpha
        self.layers: list[Tensor] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func in GATES and len(args[0]) == 3 * self.count:
            plus, minus = (self.alpha * args[0][self.count :]).tanh().chunk(2)
            self.layers.append((plus - minus).abs().mean(tuple(range(1, plus.ndim))).float() / 2)
        return func(*args, **(kwargs or {}))

    def value(self) -> Tensor:
        """In [0, 1] for each pair. Layers count alike, whatever their size."""
        if not self.layers:
            raise ValueError("the Hamming embedding needs a network with ReLU, SiLU or GELU units")
        return torch.stack(self.layers).mean(0)


def manifold(model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> LossOfNetwork:
    points = images = batch.images
    if recipe.graph == "sparse" or recipe.gamma_hamming:
        way, eps = torch.randn_like(images), batch.share_of_eps(recipe) * recipe.eps
        ends = (NORMS[recipe.norm].step(images, side, eps) for side in (way, -way))
        points = torch.cat([images, *ends]).clamp_(0, 1)  # one pass: the same statistics
    return partial(_regularised, points, batch, recipe)


def _regularised(points: Tensor, batch: TrainingBatch, recipe: Recipe, network: Forward) -> Tensor:
    images, count = batch.images, len(batch.images)
    share = ramped(parse_stages("gamma_ramp", recipe.gamma_ramp, recipe.epochs), batch.epoch)
    penalty = images.new_zeros(())
    if recipe.gamma_hamming:
        with HammingDistance(count, recipe.hamming_alpha) as hamming:
            logits = network(points)
        penalty = recipe.gamma_hamming * hamming.value().square().mean()
    else:
        logits = network(points)

    outputs = logits.float().softmax(1)
    if recipe.graph == "sparse":  # only the edge from x+ to x-, whose weight is the same for every image
        roughness = (outputs[count : 2 * count] - outputs[2 * count :]).square().sum(1).mean()
    else:
        roughness = dense_roughness(images, outputs[:count], recipe.kernel_width)
    return label_loss(logits[:count], batch, recipe).add(penalty + recipe.gamma_output * roughness, alpha=share)


def dense_roughness(images: Tensor, outputs: Tensor, width: float | None) -> Tensor:
    """The mean over all pairs of |f(a) - f(b)|^2 exp(-|a - b|^2 / width)."""
    with torch.autocast(images.device.type, enabled=False):
        flat = images.flatten(1)
        distances = torch.cdist(flat, flat).square()
        affinity = (-distances / (width or distances.median().clamp(min=1e-12))).exp()
        norms = outputs.square().sum(1)
        return ((norms[:, None] + norms - 2 * outputs @ outputs.T) * affinity).mean()
