"""How `smallest` spends its passes: briefly on many rival classes, then for longer on the nearest."""

import torch
from torch import Tensor

from .. import norms
from ..checks import check_counts
from ..loop import per_image
from ..problem import Problem, solve
from ..victim import Model
from .homing import Homing, Leg
from .record import Record

FEWEST_PASSES = 100
HEATS = ((9, 0.3, 1.0, 0.5), (3, 0.25, 1.0, 0.1), (1, 0.35, 1.0, 0.01))  # rivals, share of the steps, paces


def smallest(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    norm: str = "linf",
    targeted: bool = False,
    passes: int = 800,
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
        homing = Homing(problem.only(rows), measure, images.dtype, logits[rows])
        return problem.images.index_copy(0, rows, _closest(homing, (passes - 1) // 2))

    return solve(search, model, images, labels, eps=1.0, targeted=targeted, seed=seed, passes=passes // 2, fast=fast)


def _closest(homing: Homing, steps: int) -> Tensor:
    problem, left = homing.problem, steps
    rivals = homing.clean_logits.scatter(1, problem.labels[:, None], -torch.inf).argsort(1, descending=True)[:, :-1].T
    rivals = rivals[: 1 if problem.targeted else HEATS[0][0]]
    starts, likely = problem.images.expand(len(rivals), *problem.images.shape), Record(problem.images)
    for count, share, *paces in HEATS:
        rivals, starts = rivals[:count], starts[:count]
        leg = Leg(int(share * steps) // len(rivals), *paces)
        found = [
            homing.run(start, None if problem.targeted else rival, leg, likely)
            for start, rival in zip(starts, rivals, strict=True)
        ]
        order = torch.stack([one.scores for one in found]).argsort(0)
        rivals = rivals.gather(0, order)
        starts = torch.stack([one.points for one in found]).take_along_dim(order[..., None, None, None], 0)
        left -= leg.steps * len(rivals)
    confirmed, start = Record(problem.images), torch.where(per_image(likely.scores.isinf()), starts[0], likely.points)
    homing.run(start, None, Leg(left, 0.02, 0.001), confirmed, exact=True)
    return confirmed.points
