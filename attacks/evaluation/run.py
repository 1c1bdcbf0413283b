"""Taking images up the ladder."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from pathlib import Path
from time import monotonic

import torch
from torch import Tensor

from ..checks import check_inputs
from ..losses import margin
from ..problem import Problem
from ..victim import Model, Victim, open_victim
from . import ladder
from .diagnosis import NOTES, SAMPLE, diagnose
from .result import Evaluation, Stage
from .single import NAMED, single_rung
from .state import State, fingerprint

ATTACKS = ("ladder", *NAMED)
VOTES = 15
SAVE_SECONDS = 10

OnProgress = Callable[[str, int, int], None]  # the attack, and how many of its images are done, of how many


def evaluate(
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    attack: str = "ladder",
    seed: int = 0,
    resume: str | Path | None = None,
    on_progress: OnProgress | None = None,
) -> Evaluation:
    """Which images survive every attack. A success is always judged by the model as it is, inside the budget.

    `attack` names one of ATTACKS. With `resume`, progress is kept in that file and taken up from it.
    """
    check_inputs(images, labels, eps)
    if attack not in ATTACKS:
        raise ValueError(f"unknown attack {attack!r}; choose from {', '.join(ATTACKS)}")
    if not len(images):
        raise ValueError("there are no images to evaluate")

    with open_victim(model, images, labels, passes=100) as original:
        device, images, labels = images.device, images.detach().cpu().clone(), labels.cpu().long().clone()
        sample = Problem.of(original, images[:SAMPLE], labels[:SAMPLE], eps, False, seed)
        original.judge(sample.images[:1], sample.labels[:1])  # refuses a model or labels that don't fit
        diagnosis, unmasked = diagnose(original.model, sample.images[: original.batch_size].to(original.dtype))
        victim = (
            original if attack == "autoattack" else Victim(unmasked, images, int(labels.max()), passes=100, fast=True)
        )
        original.votes = victim.votes = VOTES if diagnosis.random else 1

        path = Path(resume) if resume else None
        key = fingerprint(original.model, images, labels, eps, attack, seed) if path else ""
        state = State.load(path, key) if path and path.exists() else _first_state(victim, images, labels)
        rungs = ladder.rungs(state, diagnosis) if attack == "ladder" else iter([single_rung(attack, diagnosis.random)])
        # AutoAttack batches by itself and refills its batches as images break, so it is given many at a time.
        size = 1000 if attack == "autoattack" else victim.batch_size
        saved_at = -torch.inf
        for rung in islice(rungs, state.finished, None):
            if len(state.stages) == state.finished:
                state.chosen = ladder.closest(state, rung.share) if eps else state.chosen[:0]
                state.stages.append(Stage(rung.name, len(state.chosen), 0, int((~state.broken).sum()), 0.0))
            while len(state.chosen):
                if path and monotonic() - saved_at > SAVE_SECONDS:
                    state.save(path, key)
                    saved_at = monotonic()
                if on_progress:
                    on_progress(rung.name, state.stages[-1].attacked - len(state.chosen), state.stages[-1].attacked)
                rows = state.chosen.tensor_split(-(-len(state.chosen) // size))[0]
                batch_seed = hash((seed, state.finished, len(state.chosen)))
                _climb(rung, Problem.of(victim, images[rows], labels[rows], eps, False, batch_seed), rows, state)
            state.finished += 1
        if path:
            state.save(path, key)

        # Afresh, by the model as it was given: a random model's lucky draws are dropped here.
        robust = state.clean & ~_judge(original, state.points, labels)[0]

    notes = diagnosis.notes + ([NOTES["rough"]] if ladder.is_rough(state) else [])
    if attack != "ladder":  # the second sentence of a note is about the ladder
        notes = [f"{note.partition('. ')[0]}, so one attack may overstate its robustness." for note in notes]
    stages = [stage for stage in state.stages if stage.attacked]
    return Evaluation(eps, state.clean.to(device), robust.to(device), state.points.to(device), stages, notes)


def _climb(rung: ladder.Rung, problem: Problem, rows: Tensor, state: State) -> None:
    started = monotonic()
    best = rung.search(problem, rows, state)
    broken, margins = best.broken.cpu(), best.margins.to(state.margins)
    better = broken | (margins > state.margins[rows])
    state.points[rows[better]] = best.points.to(state.points)[better]
    state.margins[rows[better]] = margins[better]
    state.broken[rows[broken]] = True
    state.chosen = state.chosen[len(rows) :]
    stage, count = state.stages[-1], int(broken.sum())
    seconds = stage.seconds + monotonic() - started
    state.stages[-1] = replace(stage, broken=stage.broken + count, left=stage.left - count, seconds=seconds)


def _first_state(victim: Victim, images: Tensor, labels: Tensor) -> State:
    wrong, logits = _judge(victim, images, labels)
    margins = margin(logits, labels, False)
    leads = logits.scatter(1, labels[:, None], -torch.inf) - logits.gather(1, labels[:, None])
    leads, rivals = leads.topk(min(ladder.RIVALS, logits.shape[1] - 1))
    return State(~wrong, wrong, images.clone(), margins.clone(), margins, rivals, leads, torch.zeros(0).long())


def _judge(victim: Victim, points: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    dtype = torch.promote_types(points.dtype, torch.float32)
    batches = zip(points.split(victim.batch_size), labels.split(victim.batch_size), strict=True)
    judged = [victim.judge(batch.to(victim.device, dtype), answers.to(victim.device)) for batch, answers in batches]
    wrong, logits = (torch.cat(part).cpu() for part in zip(*judged, strict=True))
    if logits.isnan().any():
        raise ValueError("the model's outputs hold NaN")
    return wrong, logits
