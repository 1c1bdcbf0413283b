"""The rungs of the ladder. Cheap attacks go to every image, and costly ones to those that came closest to breaking."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice

import torch
from torch import Tensor, nn

from .. import losses
from ..annealing import anneal
from ..best import Best
from ..estimation import search_by_estimates
from ..moves import uniform_start
from ..problem import Problem
from ..square_search import search_squares
from .diagnosis import Diagnosis, Route
from .plan import Plan
from .state import State

RIVALS = 9
EXTRA_STEPS, EXTRA_RIVALS = 100, 3
FEWEST = 8  # however small the share
EOT_DRAWS, EOT_DECAY = 4, 0.75
NEARBY = 0.5  # in budgets
CLEAR_GAIN = 0.1  # of a typical clean margin
ROUGH, FRUITFUL = 0.02, 0.03  # shares of the images attacked
TRIAL, WIDE, DEEP = "Square, 400 queries", "Square from stripes, 400 queries", "Square, 1,000 queries"
NOISY_TRIAL = "SPSA, 1,000 queries"

# Gets a batch's problem, its rows in the state, and the state; gives the best that it found.
Search = Callable[[Problem, Tensor, State], Best]


@dataclass(frozen=True)
class Rung:
    name: str
    search: Search
    model: nn.Module  # the form of the model that it searches on
    share: float = 1.0  # of the unbroken images
    measures: tuple[str, ...] = ()  # among `notes.MEASURES`


def rungs(state: State, diagnosis: Diagnosis, plan: Plan, borrow: Callable[[bool], list[Route]]) -> Iterator[Rung]:
    """Lazy, since what the first search without gradients finds decides what follows.

    `borrow` gives routes through the user's surrogates, or when told that they are needed, through shipped ones.
    """
    routes = diagnosis.routes
    if not routes:
        for index, route in enumerate(borrow(True)):
            yield from _along(route, diagnosis, plan, f" on surrogate {index + 1}", in_full=not index)
        if "no_scores" not in diagnosis.findings:
            yield _full_search(diagnosis)
        return

    yield from _along(routes[0], diagnosis, plan, "", in_full=True)
    for index, route in enumerate(routes[1:]):
        yield from _along(route, diagnosis, plan, f" on gradient {index + 2}", in_full=False)
    yield from _noisy_searches(state, diagnosis) if diagnosis.random else _exact_searches(state, diagnosis, plan)
    for index, route in enumerate(borrow(is_rough(state))):
        yield from _along(route, diagnosis, plan, f" on surrogate {index + 1}", in_full=False)
    if not diagnosis.random and plan.norm != "l0":  # which has no small steps
        yield Rung("full precision, 30 steps", _polish, routes[0].model, 1 / 16)


def _along(route: Route, diagnosis: Diagnosis, plan: Plan, suffix: str, in_full: bool) -> Iterator[Rung]:
    eot = EOT_DRAWS if diagnosis.random and route.by != "transfer" else 1
    measures = (route.by, "eot") if eot > 1 else (route.by,)

    def rung(name: str, search: Callable[..., Best], share: float = 1.0, **options: int) -> Rung:
        return Rung(name + suffix, partial(search, **{"eot": eot} | options), route.model, share, measures)

    yield rung("cross-entropy, 20 steps", _cross_entropy, steps=20)
    if in_full and not plan.targeted:
        yield rung("each rival, 10 steps", _rivals, count=RIVALS, steps=10, eot=max(1, eot // 2))
    yield rung(f"{_aim(plan, 2)}, 50 steps", _rivals, 1 / 2, count=2, steps=50)
    if not in_full:
        return
    yield rung(f"{_aim(plan, 4)}, 100 steps", _rivals, 1 / 8, count=4, steps=100)
    steps = plan.steps or EXTRA_STEPS
    for start in range(plan.restarts or 1) if plan.effort else ():
        yield rung(
            f"{_aim(plan, EXTRA_RIVALS)}, {steps} steps, start {start + 1}", _rivals, count=EXTRA_RIVALS, steps=steps
        )
    if diagnosis.random:
        yield rung("from the closest point, 60 steps", _settle, 1 / 3, steps=60, eot=4 * eot)


def _aim(plan: Plan, runs: int) -> str:
    return f"{runs} runs at the target" if plan.targeted else f"best {runs} rivals"


def _exact_searches(state: State, diagnosis: Diagnosis, plan: Plan) -> Iterator[Rung]:
    scores = diagnosis.scores
    yield Rung(TRIAL, partial(_trial, partial(_squares, queries=400, pace=10)), scores, 1 / 4)
    if is_rough(state):
        smoothed = partial(_rivals, count=2, steps=50, eot=EOT_DRAWS, nearby=NEARBY)
        yield Rung(f"{_aim(plan, 2)}, smoothed", smoothed, diagnosis.routes[0].model, measures=("smoothed",))
        yield Rung(WIDE, partial(_squares, queries=400, pace=5, warm=False), scores, measures=("square",))
        yield Rung(DEEP, partial(_squares, queries=1000, pace=5), scores, 1 / 4)
        if any(stage.broken > FRUITFUL * stage.attacked for stage in state.stages if stage.attack in (WIDE, DEEP)):
            yield _full_search(diagnosis)
    # In L2 and L1, Square lags so far behind sound gradients that it has to earn a long run.
    has_earned_it = is_rough(state) or any(stage.broken for stage in state.stages if stage.attack == TRIAL)
    if has_earned_it or plan.norm in ("linf", "l0"):
        share = 1 / 12 if is_rough(state) else 1 / 32
        yield Rung("Square, 2,500 queries", partial(_squares, queries=2500, pace=2), scores, share)


def _noisy_searches(state: State, diagnosis: Diagnosis) -> Iterator[Rung]:
    yield Rung(NOISY_TRIAL, partial(_trial, partial(_estimates, queries=1000)), diagnosis.scores, 1 / 8)
    if is_rough(state):
        yield _full_search(diagnosis)


def _full_search(diagnosis: Diagnosis) -> Rung:
    """Square would only chase a random model's noise."""
    if diagnosis.random:
        return Rung("SPSA, 10,000 queries", partial(_estimates, queries=10_000), diagnosis.scores, measures=("spsa",))
    search = partial(_squares, queries=5000, pace=1, warm=False)
    return Rung("Square, 5,000 queries", search, diagnosis.scores, measures=("square",))


def is_rough(state: State) -> bool:
    """Whether a short search without gradients got clearly further than the gradients did."""
    return any(state.gains > ROUGH * stage.attacked for stage in state.stages if stage.attack in (TRIAL, NOISY_TRIAL))


def closest(state: State, share: float, is_random: bool) -> Tensor:
    """That share of the unbroken images, those nearest the boundary first.

    A random model has many that are well past it, and only not wrong in enough draws to count as broken.
    """
    rows = (~state.broken).nonzero()[:, 0]
    margins = -state.margins[rows].abs() if is_random else state.margins[rows]
    order = margins.argsort(descending=True, stable=True)
    return rows[order[: max(FEWEST, round(share * len(rows)))]]


def _search(
    problem: Problem, loss: losses.Loss, labels: Tensor, steps: int, eot: int, nearby: float = 0, widens: bool = True
) -> Best:
    """From steps that cross the whole ball down to fine ones. It does as well as APGD, with less bookkeeping."""
    best, eps = Best(problem, is_noisy=bool(nearby)), problem.eps
    first, decay = (eps, EOT_DECAY) if best.is_noisy else (2 * eps, 0)  # smaller steps and momentum average noise away

    def shaken(points: Tensor) -> Tensor:
        return (
            uniform_start(points, nearby * problem.eps_per_value, problem.generator).clamp(0, 1) if nearby else points
        )

    start = problem.random_start()
    probe = problem.victim.probe(loss, labels, problem.targeted, eot=eot, transform=shaken)
    last = anneal(problem, probe, start, steps, (first, eps / 20), decay, best, widens=widens, sees_last=True)
    return best.finish(last) if best.is_noisy else best


def _cross_entropy(problem: Problem, rows: Tensor, state: State, *, steps: int, eot: int) -> Best:
    """Within the budget from the first step, so that easy images leave at once."""
    return _search(problem, losses.unsaturated_cross_entropy, problem.labels, steps, eot, widens=False)


def _rivals(
    problem: Problem, rows: Tensor, state: State, *, count: int, steps: int, eot: int, nearby: float = 0
) -> Best:
    """Aim at one wrong class at a time, the most promising first. With a target, every run aims at that."""
    if problem.targeted:
        return _at_the_target(problem, count, steps, eot, nearby)
    best = Best(problem)
    order = state.leads[rows].argsort(dim=1, descending=True, stable=True)
    for column in order.T[:count]:
        left = (~best.broken).nonzero()[:, 0]
        if not len(left):
            break
        place = rows[left.cpu()], column[left.cpu()]
        pairs = torch.stack([problem.labels[left], state.rivals[place].to(left.device)], dim=1)
        found = _search(problem.only(left), losses.lead_of_rival, pairs, steps, eot, nearby)
        state.leads[place] = torch.maximum(state.leads[place], found.margins.to(state.leads))
        best.merge(left, found)
    return best


def _at_the_target(problem: Problem, count: int, steps: int, eot: int, nearby: float) -> Best:
    """The margin is what counts, but it sees only one other class at a time. So it takes turns with cross-entropy."""
    best = Best(problem)
    for loss in islice(cycle((losses.unsaturated_cross_entropy, losses.margin)), count):
        if len(left := (~best.broken).nonzero()[:, 0]):
            best.merge(left, _search(problem.only(left), loss, problem.labels[left], steps, eot, nearby))
    return best


def _settle(problem: Problem, rows: Tensor, state: State, *, steps: int, eot: int) -> Best:
    """For a random model, whose closest points so far are partly the luckiest. They are measured again, and refined."""
    best, eps, start = Best(problem), problem.eps, state.points[rows].to(problem.images)
    state.margins[rows] = -torch.inf
    probe = problem.probe(losses.unsaturated_cross_entropy, eot=eot)
    last = anneal(problem, probe, start, steps, (eps / 2, eps / 20), EOT_DECAY, best)
    return best.finish(last).finish(start)


def _squares(problem: Problem, rows: Tensor, state: State, *, queries: int, pace: float, warm: bool = True) -> Best:
    """A warm search goes on from the closest point so far, and so leaves out the largest squares."""
    start = state.points[rows].to(problem.images) if warm else None
    return search_squares(problem, queries, start, pace, skip=200 if warm else 0)


def _estimates(problem: Problem, rows: Tensor, state: State, *, queries: int) -> Best:
    best = Best(problem)
    return best.finish(search_by_estimates(problem, queries, problem.images, best))


def _trial(search: Search, problem: Problem, rows: Tensor, state: State) -> Best:
    best = search(problem, rows, state)
    gain = best.margins.to(state.margins) - state.margins[rows]
    state.gains += int((gain > CLEAR_GAIN * state.clean_margins[state.clean].abs().median()).sum())
    return best


def _polish(problem: Problem, rows: Tensor, state: State, steps: int = 30) -> Best:
    """Small exact steps from the closest point, for images that reduced precision left just short."""
    best, eps = Best(problem), problem.eps
    probe, start = problem.probe(losses.margin, exact=True), state.points[rows].to(problem.images)
    return best.finish(anneal(problem, probe, start, steps, (eps / 4, eps / 200), 0.5, best))
