"""Two entries of the 2017 competition, with their published settings."""

from collections.abc import Sequence
from functools import partial

from torch import Tensor, nn

from ..models import Ensemble
from .checks import check_norm
from .loop import ascend
from .losses import cross_entropy, unsaturated_cross_entropy
from .moves import random_signs, sign_steps
from .problem import Problem, solve
from .victim import Model

SMOOTHED_LOSS = partial(cross_entropy, smoothing=0.1)


def cosmos(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    norm: str = "linf",
    targeted: bool = False,
    seed: int = 0,
) -> Tensor:
    """The five-model iterative FGSM: from a random corner of the ball, 9 steps of eps / 8 on the mean logits."""
    check_norm("cosmos", norm)

    def search(problem: Problem) -> Tensor:
        start = problem.images + eps * random_signs(problem.images.shape, problem.generator)
        return ascend(problem.probe(unsaturated_cross_entropy), sign_steps(eps / 8), start, problem.ball, 9)

    return solve(search, model, images, labels, eps=eps, targeted=targeted, seed=seed, passes=9)


def arrival(
    models: Sequence[nn.Module],
    images: Tensor,
    targets: Tensor,
    *,
    eps: float,
    norm: str = "linf",
    weights: Sequence[float] = (1.0, 0.7),
) -> Tensor:
    """The two-model targeted attack: 22 steps of eps / 8 on the weighted sum of label-smoothed cross-entropies.

    The original adds the same loss on auxiliary logits, which timm's networks don't give in eval mode.
    """
    check_norm("arrival", norm)

    def search(problem: Problem) -> Tensor:
        probe = problem.probe(SMOOTHED_LOSS)
        return ascend(probe, sign_steps(eps / 8), problem.images, problem.ball, 22)

    ensemble = Ensemble(models, weights, fuse="losses")
    return solve(search, ensemble, images, targets, eps=eps, targeted=True, seed=0, passes=22)
