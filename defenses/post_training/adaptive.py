"""Post-training under its paper's attack, and under attacks that know about it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from ... import attacks, models
from ...attacks.auto_pgd import AutoSteps
from ...attacks.checks import check_counts, check_inputs
from ...attacks.gradients import loss_probe
from ...attacks.loop import Ball, ascend
from ...attacks.losses import Loss, margin, unsaturated_cross_entropy
from ...attacks.moves import uniform_start
from ...models.calling import call
from ...models.memory import halving, slices
from .defense import PostTrainer

DEEP_STEPS = 100
JUDGING_SEED = 2**40  # apart from the seeds that the attacker tunes with: it knows the defense, not its draws


@dataclass(frozen=True)
class Finding:
    """How many images are still right. `worst_case` is the count that survived this attack and all before it."""

    attack: str
    base: int | None
    defended: int | None  # None for an attack that was only run on the survivors
    worst_case: int


def attack_post_training(
    trainer: PostTrainer,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    steps: int = 20,
    step_size: float | None = None,
    restarts: int = 1,
    rounds: int = 3,
    seed: int = 0,
    on_progress: Callable[[str, int, int], None] = lambda attack, done, total: None,
) -> Iterator[Finding]:
    """`steps`, `step_size` and `restarts` are of the paper's attack. BPDA tunes two copies in each of its `rounds`."""
    check_inputs(images, labels, eps)
    check_counts(rounds=rounds)
    images, labels, base = images.to(trainer.device), labels.to(trainer.device), trainer.base
    alive = torch.ones_like(labels, dtype=torch.bool)

    def defended(name: str, points: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
        right = torch.zeros_like(alive)
        for done, row in enumerate(rows.nonzero(), 1):
            right[row] = trainer.predict(points(row), JUDGING_SEED + seed) == labels[row]
            on_progress(name, done, int(rows.sum()))
        alive.logical_and_(right)
        return right

    def on_all(name: str, points: Tensor) -> Finding:
        right = defended(name, points.__getitem__, torch.ones_like(alive))
        return Finding(name, int((models.predict(base, points) == labels).sum()), int(right.sum()), int(alive.sum()))

    def on_survivors(name: str, points: Callable[[Tensor], Tensor]) -> Finding:
        defended(name, points, alive.clone())
        return Finding(name, None, None, int(alive.sum()))

    yield on_all("clean", images)
    size = eps / 4 if step_size is None else step_size
    halting = attacks.pgd(
        base, images, labels, eps=eps, steps=steps, step_size=size, restarts=restarts, stop_early=True, seed=seed
    )
    yield on_all(f"the paper's: PGD-{steps}, halting at the first mistake", halting)
    yield on_all("deepest cross-entropy", _deepest(base, images, labels, eps, unsaturated_cross_entropy, seed))
    yield on_survivors("deepest margin", _deepest(base, images, labels, eps, margin, seed).__getitem__)
    yield on_survivors("past a second wrong class", _past_two_rivals(base, images, labels, eps, seed).__getitem__)
    yield on_survivors("narrowly right", _narrowly_right(base, images, halting, labels).__getitem__)
    yield on_survivors("BPDA with EOT", lambda row: _bpda(trainer, halting[row], images[row], labels[row], eps, rounds))


def _deepest(model: torch.nn.Module, images: Tensor, labels: Tensor, eps: float, loss: Loss, seed: int) -> Tensor:
    """APGD's point of highest loss, far past the first mistake."""
    generator = torch.Generator(images.device).manual_seed(seed)

    def search(rows: slice) -> Tensor:
        batch, probe = images[rows], loss_probe(partial(call, model), loss, labels[rows])
        move, start = AutoSteps(batch, eps, DEEP_STEPS), uniform_start(batch, eps, generator)
        ascend(probe, move, start, Ball.around(batch, eps), DEEP_STEPS)
        return move.best_points

    return torch.cat(list(halving(search, slices(len(images), 256))))


def _past_two_rivals(model: torch.nn.Module, images: Tensor, labels: Tensor, eps: float, seed: int) -> Tensor:
    """Where the true class trails the second best of the others, so that the neighbour search finds a wrong one."""

    def lead_of_second(logits: Tensor, labels: Tensor, targeted: bool) -> Tensor:
        rivals = logits.scatter(1, labels[:, None], -torch.inf).topk(min(2, logits.shape[1] - 1)).values
        return rivals[:, -1] - logits.gather(1, labels[:, None])[:, 0]

    return _deepest(model, images, labels, eps, lead_of_second, seed)


def _narrowly_right(model: torch.nn.Module, right: Tensor, wrong: Tensor, labels: Tensor) -> Tensor:
    """The last point on the way to the attack that the base model still gets right. Tuning may tip it over."""
    for _ in range(10):
        middle = (right + wrong) / 2
        is_right = (models.predict(model, middle) == labels).view(-1, 1, 1, 1)
        right, wrong = middle.where(is_right, right), wrong.where(is_right, middle)
    return right


def _bpda(trainer: PostTrainer, point: Tensor, image: Tensor, label: Tensor, eps: float, rounds: int) -> Tensor:
    """Tune at the current point, then attack the tuned copies as if their weights were fixed."""
    for turn in range(rounds):
        copies = models.Ensemble(trainer.tuned_for(point, 2 * turn + draw) for draw in range(2))
        move = AutoSteps(image, eps, DEEP_STEPS // 4)
        ascend(loss_probe(copies, margin, label), move, point, Ball.around(image, eps), DEEP_STEPS // 4)
        point = move.best_points
    return point
