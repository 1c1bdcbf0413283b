"""A method turns a batch into a loss."""

from collections.abc import Callable
from functools import partial

from torch import Tensor, nn

from ..recipe import MethodName, Recipe
from ..schedules import parse_stages, stepped
from . import adversarial, consistency, manifold
from .batch import LossOfNetwork, TrainingBatch
from .perturbation import at_worse_weights

Method = Callable[[nn.Module, TrainingBatch, Recipe], LossOfNetwork]

_LOSSES: dict[MethodName, Method] = {
    "standard": adversarial.standard,
    "madry": adversarial.madry,
    "fast-fgsm": adversarial.fast_fgsm,
    "n-fgsm": adversarial.n_fgsm,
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


def _loss_by(method: Method, model: nn.Module, batch: TrainingBatch, recipe: Recipe) -> Tensor:
    loss = method(model, batch, recipe)
    gamma = recipe.awp * stepped(parse_stages("awp_stages", recipe.awp_stages, recipe.epochs), batch.epoch)
    return at_worse_weights(model, loss, gamma) if gamma else loss(model)


METHODS = {name: partial(_loss_by, method) for name, method in _LOSSES.items()}

__all__ = ["METHODS", "TrainingBatch"]
