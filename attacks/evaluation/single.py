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
from ..checks import check_norm
from ..estimation import spsa
from ..gradients import NoGradient
from ..minimum_distance import carlini_wagner
from ..problem import Problem
from ..sparse import sparse_pgd
from ..square_search import square
from .diagnosis import Diagnosis, Route
from .ladder import Rung
from .plan import Plan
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


def autoattack(
    model: nn.Module, images: Tensor, labels: Tensor, *, eps: float, seed: int, norm: str = "linf"
) -> Tensor:
    """Standard AutoAttack, as published: in full precision, and with no help for an unusual model.

    It aims at no more classes than there are, and its targeted APGD needs four.
    """
    from pyautoattack import AutoAttack

    classes = logits(model, images[:1]).shape[1]
    with torch.random.fork_rng():  # it seeds the global generator
        attack = AutoAttack(_Plain(model), eps=eps, norm=norm.capitalize(), seed=seed, device=images.device)
        for part in (attack.apgd_targeted, attack.fab):
            part.n_target_classes = min(part.n_target_classes, classes - 1)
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
    "sparse-pgd": sparse_pgd,
    "square": square,
    "spsa": spsa,
    "autoattack": autoattack,
}
WITHOUT_EOT = (carlini_wagner, square, spsa, autoattack)
FIXED_STEPS = (projected.fgsm, projected.pgd20, autoattack)
WITHOUT_RESTARTS = (projected.fgsm, projected.iterative_fgsm, projected.momentum_fgsm, carlini_wagner, spsa, autoattack)


def check_suits(name: str, plan: Plan) -> None:
    """Before any work is done."""
    attack = NAMED[name]
    check_norm(name, plan.norm)
    if plan.steps and attack in FIXED_STEPS:
        raise ValueError(f"{name} has a fixed number of steps; pgd and apgd take any")
    if plan.restarts and attack in WITHOUT_RESTARTS:
        raise ValueError(f"{name} takes no restarts; pgd and apgd do")
    if plan.targeted and attack is autoattack:
        raise ValueError("autoattack takes no targets; the ladder and the other attacks do")


def single_rung(name: str, plan: Plan, model: nn.Module, diagnosis: Diagnosis, routes: list[Route]) -> Rung:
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
        options: dict[str, Any] = {"eps": problem.eps, "norm": plan.norm, **plan.effort}
        if plan.steps and attack in (square, spsa):
            options["queries"] = options.pop("steps")
        if plan.targeted:
            options["targeted"] = True
        if attack is not carlini_wagner:
            options["seed"] = problem.generator.initial_seed() % 2**31
        if name == "eot" or (random and attack not in WITHOUT_EOT):
            options["eot"] = EOT_DRAWS
        best = Best(problem)
        points = problem.ball.project(attack(problem.victim.model, problem.images, problem.labels, **options).detach())
        best.judge(torch.arange(len(points), device=points.device), points)
        return best

    return Rung(name, search, model)
