"""The rungs of the ladder. Cheap attacks go to every image, and costly ones to those that came closest to breaking."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from .. import losses
from ..best import Best
from ..loop import ascend
from ..moves import cosine, momentum_steps, uniform_start
from ..problem import Problem
from ..square_search import search_squares
from .diagnosis import Diagnosis
from .state import State

RIVALS = 9
FEWEST = 8  # however small the share
EOT_DRAWS = 8
CLEAR_GAIN = 0.1  # of a typical clean margin
ROUGH, FRUITFUL = 0.02, 0.03  # shares of the images attacked
TRIAL, WIDE, DEEP = "Square, 400 queries", "Square from stripes, 400 queries", "Square, 1,000 queries"

# Gets a batch's problem, its rows in the state, and the state; gives the best that it found.
Search = Callable[[Problem, Tensor, State], Best]


@dataclass(frozen=True)
class Rung:
    name: str
    search: Search
    share: float = 1.0  # of the unbroken images


FULL_SQUARE = Rung("Square, 5,000 queries", lambda problem, rows, state: search_squares(problem, 5000))


def rungs(state: State, diagnosis: Diagnosis) -> Iterator[Rung]:
    """Lazy, since what the first Square finds decides what follows."""
    eot = EOT_DRAWS if diagnosis.random else 1
    if diagnosis.differentiable:
        yield Rung("cross-entropy, 20 steps", partial(_cross_entropy, steps=20, eot=eot))
        yield Rung("each rival, 10 steps", partial(_rivals, count=RIVALS, steps=10, eot=eot))
        yield Rung("best 2 rivals, 50 steps", partial(_rivals, count=2, steps=50, eot=eot), 1 / 2)
        yield Rung("best 4 rivals, 100 steps", partial(_rivals, count=4, steps=100, eot=eot), 1 / 8)
    if diagnosis.random:  # a search by scores would only chase the noise
        return
    if diagnosis.no_gradient:
        yield FULL_SQUARE
        return
    yield Rung(TRIAL, _trial_squares, 1 / 4)
    if is_rough(state):
        yield Rung(WIDE, partial(_squares, queries=400, pace=5, warm=False))
        yield Rung(DEEP, partial(_squares, queries=1000, pace=5), 1 / 4)
        if any(stage.broken > FRUITFUL * stage.attacked for stage in state.stages if stage.attack in (WIDE, DEEP)):
            yield FULL_SQUARE
    yield Rung("Square, 2,500 queries", partial(_squares, queries=2500, pace=2), 1 / 12 if is_rough(state) else 1 / 32)
    yield Rung("full precision, 30 steps", _polish, 1 / 16)


def is_rough(state: State) -> bool:
    """Whether a short search without gradients got clearly further than the gradients did."""
    return any(state.gains > ROUGH * stage.attacked for stage in state.stages if stage.attack == TRIAL)


def closest(state: State, share: float) -> Tensor:
    """That share of the unbroken images, those nearest the boundary first."""
    rows = (~state.broken).nonzero()[:, 0]
    order = state.margins[rows].argsort(descending=True, stable=True)
    return rows[order[: max(FEWEST, round(share * len(rows)))]]


def _search(problem: Problem, loss: losses.Loss, labels: Tensor, steps: int, eot: int) -> Best:
    """From steps that cross the whole ball down to fine ones. It does as well as APGD, with less bookkeeping."""
    best, eps = Best(problem), problem.eps
    move = momentum_steps(lambda step: cosine(2 * eps, eps / 20, step / steps), decay=0)
    start = uniform_start(problem.images, eps, problem.generator)
    ascend(problem.victim.probe(loss, labels, eot=eot), move, start, problem.ball, steps + 1, best)
    return best


def _cross_entropy(problem: Problem, rows: Tensor, state: State, *, steps: int, eot: int) -> Best:
    return _search(problem, losses.unsaturated_cross_entropy, problem.labels, steps, eot)


def _rivals(problem: Problem, rows: Tensor, state: State, *, count: int, steps: int, eot: int) -> Best:
    """Aim at one wrong class at a time, the most promising first."""
    best = Best(problem)
    order = state.leads[rows].argsort(dim=1, descending=True, stable=True)
    for column in order.T[:count]:
        left = (~best.broken).nonzero()[:, 0]
        if not len(left):
            break
        place = rows[left.cpu()], column[left.cpu()]
        pairs = torch.stack([problem.labels[left], state.rivals[place].to(left.device)], dim=1)
        found = _search(problem.only(left), losses.lead_of_rival, pairs, steps, eot)
        state.leads[place] = torch.maximum(state.leads[place], found.margins.to(state.leads))
        best.merge(left, found)
    return best


def _squares(problem: Problem, rows: Tensor, state: State, *, queries: int, pace: float, warm: bool = True) -> Best:
    """A warm search goes on from the closest point so far, and so leaves out the largest squares."""
    start = state.points[rows].to(problem.images) if warm else None
    return search_squares(problem, queries, start, pace, skip=200 if warm else 0)


def _trial_squares(problem: Problem, rows: Tensor, state: State) -> Best:
    best = _squares(problem, rows, state, queries=400, pace=10)
    gain = best.margins.to(state.margins) - state.margins[rows]
    state.gains += int((gain > CLEAR_GAIN * state.clean_margins[state.clean].abs().median()).sum())
    return best


def _polish(problem: Problem, rows: Tensor, state: State, steps: int = 30) -> Best:
    """Small exact steps from the closest point, for images that reduced precision left just short."""
    best, eps = Best(problem), problem.eps
    move = momentum_steps(lambda step: cosine(eps / 4, eps / 200, step / steps), decay=0.5)
    start = state.points[rows].to(problem.images)
    return best.finish(ascend(problem.probe(losses.margin, exact=True), move, start, problem.ball, steps, best))
