"""What every attack shares: checked inputs, batches that suit the machine, and a result inside the budget."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from ..models.memory import halving
from . import norms
from .checks import check_inputs
from .loop import Ball, Probe
from .losses import Loss
from .norms import LINF, Norm
from .norms.base import is_8_bit
from .victim import Model, Victim, open_victim


@dataclass(frozen=True)
class Problem:
    """One batch to attack. With `targeted`, the labels are the targets."""

    victim: Victim
    images: Tensor
    labels: Tensor
    eps: float
    ball: Ball
    targeted: bool
    generator: torch.Generator
    may_be_saved: bool = False  # as 8-bit files

    @classmethod
    def of(
        cls, victim: Victim, images: Tensor, labels: Tensor, eps: float, targeted: bool, seed: int, norm: Norm = LINF
    ) -> "Problem":
        # Copies, since autograd refuses tensors that were made in inference mode.
        images = images.detach().to(victim.device, copy=True, memory_format=torch.contiguous_format)
        ball = Ball.around(images, eps, norm)
        labels = labels.to(victim.device, torch.int64, copy=True)
        generator = torch.Generator(victim.device).manual_seed(seed)
        return cls(victim, images.to(ball.low.dtype), labels, eps, ball, targeted, generator)

    @cached_property
    def in_whole_levels(self) -> bool:
        """Whether the results could be rounded to 8 bits and stay in the budget. Then a success must survive that."""
        budget_allows = self.norm is not LINF or abs(self.eps * 255 - round(self.eps * 255)) < 1e-4
        return self.may_be_saved and budget_allows and bool(is_8_bit(self.images).all())

    @property
    def norm(self) -> Norm:
        return self.ball.norm

    @property
    def eps_per_value(self) -> float:
        return self.norm.per_value(self.eps, self.images.shape)

    def random_start(self) -> Tensor:
        return self.norm.random_start(self.images, self.eps, self.generator)

    def roundable(self, points: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        return self.norm.roundable(points, self.images[rows], self.eps)

    def probe(self, loss: Loss, *, eot: int = 1, exact: bool = False) -> Probe:
        return self.victim.probe(loss, self.labels, self.targeted, eot=eot, exact=exact)

    def only(self, keep: Tensor) -> "Problem":
        return replace(self, images=self.images[keep], labels=self.labels[keep], ball=self.ball.only(keep))


def solve(
    search: Callable[[Problem], Tensor],
    model: Model,
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    targeted: bool,
    seed: int,
    passes: int,
    fast: bool = True,
    norm: str = "linf",
) -> Tensor:
    """Run `search` on each batch. The result has the dtype and device of `images`."""
    measure = norms.named(norm)
    check_inputs(images, labels, eps, measure)
    if not len(images):
        return images.detach().clone()
    with open_victim(model, images, labels, passes=passes, fast=fast) as victim:
        result, finished = torch.empty_like(images), 0

        def attack(rows: slice) -> None:
            problem = Problem.of(victim, images[rows], labels[rows], eps, targeted, hash((seed, finished)), measure)
            result[rows] = problem.roundable(problem.ball.project(search(replace(problem, may_be_saved=True))))

        count = -(-len(images) // victim.batch_size)  # batches of nearly equal size, with no slow small one last
        batches = (slice(index * len(images) // count, (index + 1) * len(images) // count) for index in range(count))
        for _ in halving(attack, batches):
            finished += 1
    return result
