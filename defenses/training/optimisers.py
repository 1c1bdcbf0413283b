"""The optimiser of a recipe."""

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from ...models.hardware import has_native_bf16
from .recipe import Recipe

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


def make_optimisers(model: nn.Module, recipe: Recipe) -> list[Optimizer]:
    parameters, lr, decay = list(model.parameters()), recipe.peak_lr, recipe.weight_decay
    if recipe.optimiser == "adam":
        return [torch.optim.Adam(parameters, lr, weight_decay=decay)]
    if recipe.optimiser == "muon":
        hidden = [p for p in parameters if p.ndim > 1][:-1]  # the head is no map between features
        rest = [p for p in parameters if all(p is not other for other in hidden)]
        return [Muon(hidden, lr, recipe.momentum, decay), torch.optim.Adam(rest, lr)]
    nesterov = recipe.optimiser == "nesterov" and recipe.momentum > 0
    return [torch.optim.SGD(parameters, lr, recipe.momentum, weight_decay=decay, nesterov=nesterov, fused=True)]


class Muon(Optimizer):
    """Nesterov momentum with each update's singular values pushed to 1 (Jordan et al. 2024).

    Torch's own takes only matrices, and these networks are made of convolutions.
    """

    def __init__(self, parameters: list[nn.Parameter], lr: float, momentum: float, weight_decay: float) -> None:
        super().__init__(parameters, {"lr": lr, "momentum": momentum, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for parameter in (p for p in group["params"] if p.grad is not None):
            if "velocity" not in self.state[parameter]:
                self.state[parameter]["velocity"] = torch.zeros_like(parameter)
            velocity = self.state[parameter]["velocity"].lerp_(parameter.grad, 1 - group["momentum"])
            # Channels last, as the weights lie in memory.
            direction = parameter.grad.lerp(velocity, group["momentum"]).movedim(1, -1)
            update = orthogonalised(direction.flatten(1)).view(direction.shape).movedim(-1, 1)
            parameter.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update, alpha=group["lr"])


def orthogonalised(matrix: Tensor, steps: int = 5) -> Tensor:
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T, steps).T
    matrix = (matrix / (matrix.norm() + 1e-12)).to(torch.bfloat16 if has_native_bf16(matrix.device) else matrix.dtype)
    first, third, fifth = NEWTON_SCHULZ
    for _ in range(steps):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=third, alpha=fifth), matrix, beta=first)
    return matrix
