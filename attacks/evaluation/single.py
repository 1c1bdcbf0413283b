"""One named attack in place of the ladder."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from .. import projected
from ..auto_pgd import apgd
from ..best import Best
from ..minimum_distance import carlini_wagner
from ..problem import Problem
from ..square_search import square
from .ladder import Rung
from .state import State

EOT_DRAWS = 20


def autoattack(model: Any, images: Tensor, labels: Tensor, *, eps: float, seed: int) -> Tensor:
    """Standard AutoAttack, exactly as published: in full precision, and with no help for an unusual model."""
    from pyautoattack import AutoAttack

    with torch.random.fork_rng():  # it seeds the global generator
        attack = AutoAttack(model, eps=eps, seed=seed, device=images.device)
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
    "autoattack": autoattack,
}
WITHOUT_EOT = (carlini_wagner, square, autoattack)


def single_rung(name: str, random: bool) -> Rung:
    attack = NAMED[name]

    def search(problem: Problem, rows: Tensor, state: State) -> Best:
        options: dict[str, Any] = {"eps": problem.eps}
        if attack is not carlini_wagner:
            options["seed"] = problem.generator.initial_seed() % 2**31
        if name == "eot" or (random and attack not in WITHOUT_EOT):
            options["eot"] = EOT_DRAWS
        best = Best(problem)
        points = problem.ball.project(attack(problem.victim.model, problem.images, problem.labels, **options).detach())
        best.judge(torch.arange(len(points), device=points.device), points)
        return best

    return Rung(name, search)
