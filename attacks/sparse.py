"""The attack for L0."""

from torch import Tensor

from . import losses
from .annealing import anneal
from .best import Best
from .checks import check_counts, check_norm
from .problem import Problem, solve
from .restarts import with_restarts
from .victim import Model


def sparse_pgd(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    norm: str = "l0",
    steps: int = 100,
    targeted: bool = False,
    loss: str = "ce",
    restarts: int = 1,
    eot: int = 1,
    seed: int = 0,
    fast: bool = True,
) -> Tensor:
    """Changes at most eps pixels. It begins with more of them, faintly, and drops those that help least.

    Returns each image's first success, or else the point that came closest.
    """
    check_norm("sparse-pgd", norm)
    check_counts(steps=steps, restarts=restarts, eot=eot)
    objective = losses.named(loss)

    def search(problem: Problem) -> Tensor:
        best, probe = Best(problem), problem.probe(objective, eot=eot)
        return best.finish(anneal(problem, probe, problem.random_start(), steps, (0, 0), 0, best, widens=True)).points

    searches, passes = with_restarts(search, restarts), steps * eot
    return solve(
        searches, model, images, labels, eps=eps, norm=norm, targeted=targeted, seed=seed, passes=passes, fast=fast
    )
