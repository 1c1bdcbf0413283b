"""The attack that looks for each image's least change."""

from torch import Tensor

from .. import norms
from ..checks import check_counts
from ..problem import Problem, solve
from ..victim import Model
from .heats import closest
from .homing import Hunt

USUAL_PASSES, FEWEST_PASSES = 700, 100


def smallest(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    norm: str = "linf",
    targeted: bool = False,
    passes: int = USUAL_PASSES,
    seed: int = 0,
    fast: bool = True,
) -> Tensor:
    """The closest adversarial images that it finds, with at most `passes` for each, forward and backward together.

    An image that needs no change comes back as it is, as does one that is never broken. See `distances`.
    """
    measure = norms.named(norm)
    check_counts(passes=passes)
    if passes < FEWEST_PASSES:
        raise ValueError(f"passes must be at least {FEWEST_PASSES}, not {passes}")

    def search(problem: Problem) -> Tensor:
        is_done, logits = problem.victim.judge(problem.images, problem.labels, targeted)
        if not len(rows := (~is_done).nonzero()[:, 0]):
            return problem.images
        hunt = Hunt(problem.only(rows), measure, images.dtype, logits[rows])
        return problem.images.index_copy(0, rows, closest(hunt, (passes - 1) // 2))

    return solve(search, model, images, labels, eps=1.0, targeted=targeted, seed=seed, passes=passes // 2, fast=fast)
