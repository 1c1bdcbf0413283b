"""Taking images up the ladder."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from time import monotonic

import torch
from torch import Tensor, nn

from ...models.memory import halving, slices
from .. import norms
from ..checks import check_inputs, check_labels
from ..losses import margin
from ..problem import Problem
from ..unmasking.unmasked import SAMPLE
from ..victim import Model, Victim, open_victim
from . import ladder
from .diagnosis import Route, diagnose
from .notes import notes_on
from .plan import Plan
from .refereeing import Refereed, verdict
from .result import Evaluation
from .single import NAMED, check_suits, single_rung
from .state import State, fingerprint
from .surrogates import borrowed_routes

ATTACKS = ("ladder", *NAMED)
SAVE_SECONDS = 10
NO_ATTACK = (
    "no attack can run, so there is no figure: the model has no gradient, no network was found inside it, and its "
    "scores don't respond to small changes. Return its logits, or name a similar model as surrogate (--surrogate)."
)

OnProgress = Callable[[str, int, int], None]  # the attack, and how many of its images are done, of how many


def evaluate(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    norm: str = "linf",
    attack: str = "ladder",
    steps: int | None = None,
    restarts: int | None = None,
    targets: Tensor | None = None,
    surrogate: Model | None = None,
    seed: int = 0,
    resume: str | Path | None = None,
    on_progress: OnProgress | None = None,
) -> Evaluation:
    """Which images survive every attack. A success is always judged by the model as it is, inside the budget.

    `attack` names one of ATTACKS. `surrogate` is a similar model, or a list of them, to borrow gradients from.
    `steps` and `restarts` set a single attack's effort, and add runs to the ladder. With `targets`, a class for each
    image, only reaching that class is a success. With `resume`, progress is kept in that file and taken up from it.
    """
    measure = norms.named(norm)
    check_inputs(images, labels, eps, measure)
    if attack not in ATTACKS:
        raise ValueError(f"unknown attack {attack!r}; choose from {', '.join(ATTACKS)}")
    plan = Plan(norm, steps, restarts, targeted=targets is not None)
    if attack != "ladder":
        check_suits(attack, plan)
    if targets is not None:
        _check_targets(images, labels, targets)
    if not len(images):
        raise ValueError("there are no images to evaluate")

    with ExitStack() as stack:
        classes = labels if targets is None else labels.maximum(targets.to(labels.device))
        original = stack.enter_context(open_victim(model, images, classes, passes=100, fast=False))
        named = surrogate if isinstance(surrogate, Sequence) or surrogate is None else [surrogate]
        beside_it = partial(open_victim, passes=1, fast=False, may_move=original.device.type != "cpu")
        helpers = [stack.enter_context(beside_it(one, images, labels)) for one in named or []]
        device, images, labels = images.device, images.detach().cpu().clone(), labels.cpu().long().clone()
        aims = labels if targets is None else targets.cpu().long().clone()
        sample = Problem.of(original, images[:SAMPLE], labels[:SAMPLE], eps, False, seed, measure)
        _judge(original, sample.images, sample.labels)  # refuses a model or labels that don't fit
        diagnosis = diagnose(original.model, sample.images.to(original.dtype), sample.eps_per_value)
        original.is_random = diagnosis.random

        @cache
        def borrow(is_needed: bool) -> list[Route]:
            return borrowed_routes(diagnosis, None if is_needed and named is None else [one.model for one in helpers])

        @cache
        def victim_for(form: nn.Module) -> Victim:
            return Refereed(form, original, images)

        if eps and attack == "ladder" and "no_scores" in diagnosis.findings and not borrow(True):
            raise ValueError(NO_ATTACK)
        path = Path(resume) if resume else None
        asked = (eps, attack, seed, *plan.unusual, *([aims.tolist()] if plan.targeted else []))
        key = fingerprint(original.model, images, labels, *asked) if path else ""
        state = _first_state(original, victim_for(diagnosis.scores), images, labels, aims if plan.targeted else None)
        if path and path.exists():
            is_plain = diagnosis.scores is original.model and not diagnosis.random
            state = state.resumed(path, key, eps, measure, compare_margins=is_plain)

        def climb(rung: ladder.Rung, batch: Tensor, part: slice) -> None:
            rows, batch_seed = batch[part], hash((seed, state.finished, len(state.chosen)))
            victim = victim_for(rung.model)
            problem = Problem.of(victim, images[rows], aims[rows], eps, plan.targeted, batch_seed, measure)
            _climb(rung, problem, rows, state)

        rungs: Iterator[ladder.Rung] = iter([])
        if eps and attack == "ladder":
            rungs = ladder.rungs(state, diagnosis, plan, borrow)
        elif eps:
            rungs = iter([single_rung(attack, plan, original.model, diagnosis, diagnosis.routes or borrow(False))])
        measures, saved_at = set(), -torch.inf
        # AutoAttack batches by itself and refills its batches as images break, so it is given many at a time.
        size = 1000 if attack == "autoattack" else original.batch_size
        for rung in rungs:
            if state.begin(rung.name, ladder.closest(state, rung.share, diagnosis.random)):
                while len(state.chosen):
                    if path and monotonic() - saved_at > SAVE_SECONDS:
                        state.save(path, key)
                        saved_at = monotonic()
                    if on_progress:
                        on_progress(rung.name, state.stages[-1].attacked - len(state.chosen), state.stages[-1].attacked)
                    rows = state.chosen.tensor_split(-(-len(state.chosen) // size))[0]
                    list(halving(partial(climb, rung, rows), [slice(0, len(rows))]))
                state.finished += 1
            if any(stage.attacked for stage in state.stages if stage.attack == rung.name):
                measures |= {rung.name, *rung.measures}
        if path:
            state.save(path, key)

        # Afresh, by the model as it was given: a random model's lucky draws are dropped here.
        robust = state.clean & ~_judge(original, state.points, aims, plan.targeted)[0]

    findings = diagnosis.findings | ({"rough"} if ladder.is_rough(state) else set())
    notes = notes_on(findings, measures if attack == "ladder" else None)
    stages = [stage for stage in state.stages if stage.attacked]
    clean, robust, points = (part.to(device) for part in (state.clean, robust, state.points))
    return Evaluation(eps, clean, robust, points, stages, notes, norm, plan.targeted)


def _check_targets(images: Tensor, labels: Tensor, targets: Tensor) -> None:
    check_labels(images, targets, "target")
    if same := int((targets.cpu() == labels.cpu()).sum()):
        raise ValueError(f"a target must be a wrong class, but {same} of them are their images' own labels")


def _climb(rung: ladder.Rung, problem: Problem, rows: Tensor, state: State) -> None:
    started = monotonic()
    best = rung.search(problem, rows, state)
    broken, margins = best.broken.cpu(), best.margins.to(state.margins)
    better = broken | (margins > state.margins[rows])
    state.points[rows[better]] = problem.roundable(best.points).to(state.points)[better]
    state.margins[rows[better]] = margins[better]
    state.broken[rows[broken]] = True
    state.chosen = state.chosen[len(rows) :]
    stage, count = state.stages[-1], int((broken & state.clean[rows]).sum())
    seconds = stage.seconds + monotonic() - started
    state.stages[-1] = replace(stage, broken=stage.broken + count, left=stage.left - count, seconds=seconds)


def _first_state(original: Victim, scores: Victim, images: Tensor, labels: Tensor, targets: Tensor | None) -> State:
    wrong, logits = _judge(original, images, labels)
    broken = wrong
    if scores.model is not original.model or original.is_random:
        # An image that a random model gets wrong only narrowly is attacked too, so that its point is a sure one.
        surely, logits = _judge(scores, images, labels)
        broken = wrong & surely
    margins = margin(logits, labels, False) if targets is None else margin(logits, targets, True)
    leads = logits.scatter(1, labels[:, None], -torch.inf) - logits.gather(1, labels[:, None])
    leads, rivals = leads.topk(min(ladder.RIVALS, logits.shape[1] - 1))
    return State(~wrong, broken, images.clone(), margins.clone(), margins, rivals, leads, torch.zeros(0).long())


def _judge(victim: Victim, points: Tensor, labels: Tensor, targeted: bool = False) -> tuple[Tensor, Tensor]:
    dtype = torch.promote_types(points.dtype, torch.float32)
    judge = victim.judge if isinstance(victim, Refereed) else partial(verdict, victim)
    judged = halving(
        lambda rows: judge(points[rows].to(victim.device, dtype), labels[rows].to(victim.device), targeted),
        slices(len(points), victim.batch_size),
    )
    wrong, logits = (torch.cat(part).cpu() for part in zip(*judged, strict=True))
    if logits.isnan().any():
        raise ValueError("the model's outputs hold NaN")
    return wrong, logits
