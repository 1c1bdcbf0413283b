"""One search for the nearest point of a decision boundary."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ..loop import Ball, Iterate, ascend, per_image
from ..losses import Loss, lead_of_rival, margin
from ..norms import L0, LINF, Norm
from ..norms.base import TINY, room_towards, total
from ..problem import Problem
from .record import Record
from .steps import STEPS

MOMENTUM = 0.5
DAMPING = 0.7
PESSIMISM = 1.5
FIRST_OVERSHOOT, LEAST_OVERSHOOT, MOST_OVERSHOOT = 0.01, 1e-5, 0.1


@dataclass(frozen=True)
class Leg:
    """So many steps, at a pace that falls from the first to the last."""

    steps: int
    first_pace: float
    last_pace: float

    def pace(self, step: int) -> float:
        return float(self.first_pace * (self.last_pace / self.first_pace) ** (step / max(1, self.steps - 1)))


@dataclass(frozen=True)
class Homing:
    """Searches on one batch. `dtype` is that of the caller's images."""

    problem: Problem
    norm: Norm
    dtype: torch.dtype
    clean_logits: Tensor

    def run(self, start: Tensor, rivals: Tensor | None, leg: Leg, successes: Record, *, exact: bool = False) -> Record:
        """Heads for these classes, or for any success. Gives the points that promise the least distance."""
        problem, norm, images = self.problem, self.norm, self.problem.images
        loss: Loss = margin
        answers = problem.labels
        if rivals is not None:
            loss, answers = lead_of_rival, torch.stack([problem.labels, rivals], 1)
        gap = -loss(self.clean_logits, answers, problem.targeted)
        promising, radius = Record(start), norm.distance(start, images)
        overshoot, direction = torch.full_like(gap, FIRST_OVERSHOOT * leg.first_pace), torch.zeros_like(images)
        noise = torch.empty_like(images).normal_(generator=problem.generator)
        whole, stored = norm.size(torch.ones_like(images)), images.to(self.dtype)
        precision = max(torch.finfo(dtype).eps for dtype in (problem.victim.dtype or self.dtype, torch.float32))

        def move(current: Iterate, ball: Ball) -> Tensor:
            nonlocal radius, overshoot, direction
            points, gradient, change = current.points, current.gradient, current.points - images
            size = norm.size(change)
            doubt = precision * current.logits.abs().amax(1) * (16 if precision < 1e-6 else 1)
            is_success = margin(current.logits, problem.labels, problem.targeted) > doubt
            successes.offer(points, torch.where(is_success, size, torch.inf))
            slope = torch.maximum(total(gradient * change).flatten(), current.loss + gap).clamp_(min=TINY)
            missing = ((doubt - current.loss) / slope).clamp_(-0.5, 1)
            promising.offer(points, torch.where(size > 0, size * (1 + PESSIMISM * missing.clamp(min=0)), torch.inf))
            overshoot = torch.where(missing < 0, overshoot / 4, overshoot * 2).clamp_(LEAST_OVERSHOOT, MOST_OVERSHOOT)
            radius = radius.clamp(size, 2 * size + (norm is L0)) * (1 + DAMPING * missing + overshoot)
            steepest = gradient.abs().amax((1, 2, 3), keepdim=True)
            direction = direction.lerp(torch.where(steepest > 0, gradient / steepest, noise), 1 - MOMENTUM)
            if norm is not L0:
                change = change * per_image((radius / size.clamp(min=TINY)).clamp_(min=1))
            if current.step == 0:
                reach = (gap / total(gradient.abs() * room_towards(gradient, images).sign_()).flatten()).clamp_(
                    1e-7, 0.25
                )
                change = torch.where(per_image(size > 0), change, LINF.step(change, direction, reach))
                first = norm.size(change) if norm.name in ("linf", "l2") else norm.size(change) / 8
                radius = torch.where(size > 0, radius, first)
            radius = radius.clamp(max=whole).clamp_(min=float(norm is L0))
            return norm.project(
                images + STEPS[norm.name](images, change, direction, leg.pace(current.step)), stored, radius
            )

        probe = problem.victim.probe(loss, answers, problem.targeted, exact=exact)
        ascend(probe, move, start, problem.ball, leg.steps, shrink=False)
        return promising
