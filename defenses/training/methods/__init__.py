"""A method turns a batch into a loss."""

from collections.abc import Callable

from torch import Tensor, nn

from ..recipe import MethodName, Recipe
from . import adversarial, consistency, manifold
from .batch import TrainingBatch

Method = Callable[[nn.Module, TrainingBatch, Recipe], Tensor]

METHODS: dict[MethodName, Method] = {
    "standard": adversarial.standard,
    "madry": adversarial.madry,
    "fast-fgsm": adversarial.fast_fgsm,
    "fat": adversarial.fat,
    "gairat": adversarial.gairat,
    "gair-fat": adversarial.gair_fat,
    "trades": consistency.trades,
    "rst": consistency.trades,
    "rst-stab": consistency.stability,
    "noise": consistency.noise,
    "gair-rst": consistency.gair_rst,
    "manifold": manifold.manifold,
}

__all__ = ["METHODS", "TrainingBatch"]
