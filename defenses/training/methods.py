"""A method turns a batch into a loss."""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn import functional as F

from ...attacks.gradients import loss_probe
from ...attacks.loop import Ball, ascend
from ...attacks.losses import cross_entropy
from ...attacks.moves import sign_steps, uniform_start
from ...models.inference import evaluating
from .recipe import Recipe

Method = Callable[[nn.Module, Tensor, Tensor, Recipe], Tensor]


def standard(model: nn.Module, images: Tensor, labels: Tensor, recipe: Recipe) -> Tensor:
    return F.cross_entropy(model(images).float(), labels)


def madry(model: nn.Module, images: Tensor, labels: Tensor, recipe: Recipe) -> Tensor:
    """Cross-entropy on PGD's last iterate. Batch norm is frozen for the attack and live for the update."""
    move = sign_steps(2.5 * recipe.eps / recipe.steps if recipe.step_size is None else recipe.step_size)
    start = uniform_start(images, recipe.eps, None)
    with evaluating(model):
        probe = loss_probe(model, cross_entropy, labels)
        adversarial = ascend(probe, move, start, Ball.around(images, recipe.eps), recipe.steps)
    return standard(model, adversarial, labels, recipe)


METHODS: dict[str, Method] = {"standard": standard, "madry": madry}
