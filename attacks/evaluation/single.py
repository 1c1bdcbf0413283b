"""One named attack in place of the ladder."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from ...models import logits
from ...models.calling import call
from .. import projected
from ..auto_pgd import apgd
from ..best import Best
from ..estimation import spsa
from ..gradients import NoGradient
from ..minimum_distance import carlini_wagner
from ..problem import Problem
from ..square_search import square
from .diagnosis import Diagnosis, Route
from .ladder import Rung
from .state import State

EOT_DRAWS = 20
USE_LADDER = "Leave out --attack to get attacks that go around that"


class _Plain(nn.Module):
    """The model with its logits unwrapped, and nothing else changed."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> Tensor:
        return call(self.model, images)


def autoattack(model: nn.Module, images: Tensor, labels: Tensor, *, eps: float, seed: int) -> Tensor:
    """Standard AutoAttack, as published: in full precision, and with no help for an unusual model.

    It aims at no more classes than there are, and its targeted APGD needs four.
    """
    from pyautoattack import AutoAttack

    classes = logits(model, images[:1]).shape[1]
    with torch.random.fork_rng():  # it seeds the global generator
        attack = AutoAttack(_Plain(model), eps=eps, seed=seed, device=images.device)
        attack.apgd_targeted.n_target_classes = attack.fab.n_target_classes = min(9, classes - 1)
        if classes < 4:
            attack.attacks_to_run.remove("apgd-t")
        adversarial: Tensor = attack.run_standard_evaluation(images, labels)[0]
    return adversarial


NAMED: dict[str, Callable[..., Tensor]] = {
    "fgsm": projected.fgsm,
    "iterative-fgsm": projected.iterative_fgsm,
    "momentum-fgsm": projected.momentum_fgsm,
    "pgd": projected.pgd,
    "pgd-20": projected.pgd20,
    "pgd+": projected.pgd_plus,
    "margin-pgd": projected.margin_pgd,
    "carlini-wagner": carlini_wagner,
    "apgd": apgd,
    "eot": apgd,
    "square": square,
    "spsa": spsa,
    "autoattack": autoattack,
}
WITHOUT_EOT = (carlini_wagner, square, spsa, autoattack)


def single_rung(name: str, model: nn.Module, diagnosis: Diagnosis, routes: list[Route]) -> Rung:
    attack, random = NAMED[name], diagnosis.random
    if attack is autoattack:
        if not diagnosis.is_differentiable:
            raise NoGradient(f"AutoAttack needs gradients, and this model has none. {USE_LADDER}.")
    elif attack in (square, spsa):
        model = diagnosis.scores
    elif routes:
        model = routes[0].model
    else:
        raise NoGradient(f"{name} needs gradients, and this model has none. {USE_LADDER}, or choose square or spsa.")

    def search(problem: Problem, rows: Tensor, state: State) -> Best:
        options: dict[str, Any] = {"eps": problem.eps}
        if problem.norm.name != "linf":
            options["norm"] = problem.norm.name
        if attack is not carlini_wagner:
            options["seed"] = problem.generator.initial_seed() % 2**31
        if name == "eot" or (random and attack not in WITHOUT_EOT):
            options["eot"] = EOT_DRAWS
        best = Best(problem)
        points = problem.ball.project(attack(problem.victim.model, problem.images, problem.labels, **options).detach())
        best.judge(torch.arange(len(points), device=points.device), points)
        return best

    return Rung(name, search, model)
