"""`transfer`: momentum over random views of each surrogate, for as long as there is time."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from ...models.classifier import input_size
from .. import losses
from ..checks import check_counts, check_norm
from ..gradients import mean_probe
from ..loop import Probe, ascend, per_image
from ..moves import cosine, momentum_steps
from ..norms import L1, L2
from ..problem import Problem, solve
from ..victim import Model, Victim
from .pace import Pace
from .soft_gates import SoftGates
from .views import Variety, random_view

DEFAULT_STEPS = 100
FIRST_STEP, LAST_STEP = 0.25, 0.06  # of eps
DECAY = 0.8
SMALL_SIDE = 64
DUAL = {"linf": L1, "l2": L2}  # a gradient's size in this norm is what a step of size 1 gains


@dataclass(frozen=True)
class Tuning:
    variety: Variety
    viewed_share: float  # of the run; the rest works on the images as they are
    sharpness: float  # of the soft gates
    blur: float  # of the gradient, in pixels (TI, Dong et al. 2019)
    targeted_loss: losses.Loss
    reach: float | None  # a surrogate has less say on images whose boundary is further than this many budgets away


# On photos every surrogate is soon fooled, and what transfers is how far past that the attack goes.
PHOTOS = Tuning(Variety((0.55, 1.15), 0.2, 0.05, 0.5, 0.4, 15), 1.0, 5.0, 0.5, losses.logit, None)
# On thumbnails the budget is tight, and a view that moves a whole pixel already hides the perturbation.
THUMBNAILS = Tuning(Variety((0.985, 1.015), 0, 0.01, 0, 0, 0), 0.5, 8.0, 0.0, losses.unsaturated_cross_entropy, 0.25)


def transfer(
    surrogates: Model,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    norm: str = "linf",
    seconds: float | None = None,
    steps: int | None = None,
    targeted: bool = False,
    seed: int = 0,
) -> Tensor:
    """Our strongest attack on models that it never sees.

    It uses `seconds` for the whole call. For a result that repeats exactly, give `steps` instead.
    """
    check_norm("transfer", norm)
    if seconds is not None and (steps is not None or not 0 <= seconds < math.inf):
        raise ValueError("give either steps, or seconds as a finite number from 0")
    count = DEFAULT_STEPS if steps is None else steps
    check_counts(steps=count)
    pace = None if seconds is None else Pace(seconds, len(images))

    def search(problem: Problem) -> Tensor:
        tuning = PHOTOS if min(problem.images.shape[2:]) > SMALL_SIDE else THUMBNAILS
        if pace is None:
            return _climb(problem, tuning, ((step / count, count) for step in range(count)))
        rows, trial = (
            torch.arange(len(problem.images), device=problem.images.device),
            _surrogates_probe(problem, tuning, True),
        )
        with pace.batch(len(rows)):
            rows = rows[: pace.affordable(len(rows), lambda size: trial(problem.images[:size], rows[:size]))]
            if not len(rows):
                return problem.images
            return problem.images.index_copy(0, rows, _climb(problem.only(rows), tuning, pace.steps(len(rows))))

    return solve(search, surrogates, images, labels, eps=eps, norm=norm, targeted=targeted, seed=seed, passes=count)


def _climb(problem: Problem, tuning: Tuning, schedule: Iterable[tuple[float, float]]) -> Tensor:
    viewed, direct = (_surrogates_probe(problem, tuning, with_views) for with_views in (True, False))
    points, size = problem.images, 0.0
    move = momentum_steps(lambda step: size, DECAY, _blurring(tuning.blur, points))
    for progress, likely_steps in schedule:
        # With time for only a few steps, they must be large enough to reach the edge of the ball.
        size = problem.eps * max(cosine(FIRST_STEP, LAST_STEP, progress), min(1, 2 / likely_steps))
        points = ascend(viewed if progress < tuning.viewed_share else direct, move, points, problem.ball, 1)
    return points


def _surrogates_probe(problem: Problem, tuning: Tuning, with_views: bool) -> Probe:
    members = [(member, weight) for member, weight in problem.victim.members if weight]
    return mean_probe([_member_probe(one, problem, tuning, with_views) for one, _ in members], [w for _, w in members])


def _member_probe(member: Victim, problem: Problem, tuning: Tuning, with_views: bool) -> Probe:
    """Each surrogate gets its own views, and a say that does not depend on the scale of its gradients."""
    height, width = input_size(member.model, problem.images)

    def view(points: Tensor) -> Tensor:
        return random_view(points, (height, width), tuning.variety, problem.generator) if with_views else points

    objective = tuning.targeted_loss if problem.targeted else losses.unsaturated_cross_entropy
    plain = member.probe(objective, problem.labels, problem.targeted, transform=view)

    def probe(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        with SoftGates(tuning.sharpness):
            logits, loss, gradient = plain(points, rows)
        length = DUAL[problem.norm.name].size(gradient).clamp_(min=1e-30)
        say = 1 / length
        if tuning.reach and problem.eps:
            distance = loss / (problem.eps * length)  # to this surrogate's boundary, in budgets, were it flat
            say = say / (1 + (distance / tuning.reach).clamp(-1e3, 1e3) ** 2)
        return logits, loss, gradient * per_image(say)

    return probe


def _blurring(sigma: float, like: Tensor) -> Callable[[Tensor], Tensor] | None:
    if not sigma:
        return None
    radius, channels = math.ceil(2 * sigma), like.shape[1]
    bell = (-0.5 * (torch.arange(-radius, radius + 1).to(like) / sigma) ** 2).softmax(0)
    kernel = bell.outer(bell).expand(channels, 1, -1, -1)
    return lambda gradient: F.conv2d(gradient, kernel, padding=radius, groups=channels)
