"""FGSM and its iterated forms.

In all of them `norm` says how eps is measured, `targeted=True` makes the labels the targets, a list of models is an
ensemble, `eot` averages each gradient over that many draws of a random model, and `fast=False` keeps to the model's own
precision.
"""

from typing import Any

from torch import Tensor

from . import losses
from .annealing import steps_for
from .best import Best
from .checks import check_counts, check_norm
from .loop import ascend
from .moves import sign_steps
from .problem import Problem, solve
from .restarts import with_restarts
from .victim import Model


def pgd(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    norm: str = "linf",
    steps: int = 20,
    step_size: float | None = None,
    targeted: bool = False,
    loss: str = "ce",
    momentum: float = 0.0,
    random_start: bool = True,
    restarts: int = 1,
    stop_early: bool = False,
    eot: int = 1,
    seed: int = 0,
    fast: bool = True,
) -> Tensor:
    """Projected gradient descent (Madry et al. 2018), by default in steps of 2.5 eps / steps.

    It runs every step and returns the last iterate, unless `stop_early` lets it return the first that succeeds.
    """
    check_counts(steps=steps, restarts=restarts, eot=eot)
    size = 2.5 * eps / steps if step_size is None else step_size
    if norm == "l0" and steps > 1 and (step_size is not None or momentum):
        raise ValueError("in l0, steps have no size or momentum to set; use fgsm, sparse_pgd, or pgd without them")
    if not size >= 0 and eps >= 0:
        raise ValueError(f"step_size must not be negative: {size}. To reach a class, pass targeted=True.")
    objective = losses.named(loss)

    def search(problem: Problem) -> Tensor:
        start = problem.random_start() if random_start else problem.images
        # One step is best spent on the steepest values. Many are not, in the sparse norms.
        is_plain = steps == 1 or (norm in ("linf", "l2") and not momentum)
        move = sign_steps(size) if is_plain else steps_for(problem, lambda step: size, momentum)
        best = Best(problem) if stop_early else None
        last = ascend(problem.probe(objective, eot=eot), move, start, problem.ball, steps, best)
        return best.finish(last).points if best else last

    searches = with_restarts(search, restarts)
    return solve(
        searches, model, images, labels, eps=eps, targeted=targeted, seed=seed, passes=steps * eot, fast=fast, norm=norm
    )


def fgsm(model: Model, images: Tensor, labels: Tensor, *, eps: float, **options: Any) -> Tensor:
    """One step of the full budget (Goodfellow et al. 2015)."""
    return pgd(model, images, labels, eps=eps, steps=1, step_size=eps, random_start=False, **options)


def iterative_fgsm(
    model: Model, images: Tensor, labels: Tensor, *, eps: float, steps: int = 10, **options: Any
) -> Tensor:
    """Small steps from the clean image (Kurakin et al. 2017)."""
    return pgd(model, images, labels, eps=eps, steps=steps, random_start=False, **options)


def momentum_fgsm(
    model: Model, images: Tensor, labels: Tensor, *, eps: float, steps: int = 10, **options: Any
) -> Tensor:
    """Iterative FGSM with momentum, in steps of eps / steps (Dong et al. 2018)."""
    check_counts(steps=steps)
    return iterative_fgsm(
        model, images, labels, eps=eps, steps=steps, **{"momentum": 1.0, "step_size": eps / steps} | options
    )


def pgd20(model: Model, images: Tensor, labels: Tensor, *, eps: float, **options: Any) -> Tensor:
    """The PGD-20 of the GAIRAT paper: 20 steps of eps / 4, and only the last iterate counts."""
    return pgd(model, images, labels, eps=eps, steps=20, step_size=eps / 4, **options)


def pgd_plus(model: Model, images: Tensor, labels: Tensor, *, eps: float, **options: Any) -> Tensor:
    """PGD+ (Carmon et al. 2019): 5 starts of 40 steps of 0.01, and every iterate counts."""
    check_norm("pgd+", options.get("norm", "linf"))
    options = {"steps": 40, "step_size": 0.01, "restarts": 5, "stop_early": True} | options
    return pgd(model, images, labels, eps=eps, **options)


def margin_pgd(model: Model, images: Tensor, labels: Tensor, *, eps: float, **options: Any) -> Tensor:
    """The "CW" of the FAT paper: 30 steps of eps / 4 on the margin, up to a confidence of 50."""
    options = {"steps": 30, "step_size": eps / 4} | options
    return pgd(model, images, labels, eps=eps, loss="margin", **options)
