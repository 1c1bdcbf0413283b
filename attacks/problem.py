"""What every attack shares: checked inputs, batches that suit the machine, and a result inside the budget."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from .checks import check_inputs
from .loop import Ball, Probe
from .losses import Loss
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

    @classmethod
    def of(cls, victim: Victim, images: Tensor, labels: Tensor, eps: float, targeted: bool, seed: int) -> "Problem":
        # Copies, since autograd refuses tensors that were made in inference mode.
        images = images.detach().to(victim.device, copy=True, memory_format=torch.contiguous_format)
        ball = Ball.around(images, eps)
        labels = labels.to(victim.device, torch.int64, copy=True)
        generator = torch.Generator(victim.device).manual_seed(seed)
        return cls(victim, images.to(ball.low.dtype), labels, eps, ball, targeted, generator)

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
) -> Tensor:
    """Run `search` on each batch. The result has the dtype and device of `images`."""
    check_inputs(images, labels, eps)
    if not len(images):
        return images.detach().clone()
    with open_victim(model, images, labels, passes=passes, fast=fast) as victim:
        result = torch.empty_like(images)
        count = -(-len(images) // victim.batch_size)  # batches of nearly equal size, with no slow small one last
        for index in range(count):
            rows = slice(index * len(images) // count, (index + 1) * len(images) // count)
            problem = Problem.of(victim, images[rows], labels[rows], eps, targeted, seed=hash((seed, index)))
            result[rows] = problem.ball.project(search(problem))
    return result
