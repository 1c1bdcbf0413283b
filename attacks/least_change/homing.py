"""Homing in on the nearest point of one decision boundary.

Each step moves along the gradient inside a ball, and Newton's method moves the ball's radius towards the boundary.
Only ratios of logits and of distances take part, so the scale of neither matters.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from ..gradients import mean_probe
from ..loop import Ball, Iterate, Probe, ascend, per_image
from ..losses import Loss, lead_of_rival, margin
from ..norms import LINF, Norm
from ..norms.base import TINY, room_towards, total
from ..problem import Problem
from .record import Record
from .steps import STEPS

MOMENTUM = 0.6
DAMPING = 0.7  # of Newton's steps
PESSIMISM = 1.5  # the rest of the way to a boundary is usually longer than it looks
FIRST_OVERSHOOT, LEAST_OVERSHOOT, MOST_OVERSHOOT = 0.01, 1e-5, 0.1  # shares of the radius
SCOUTED_SHARE, WIDEST_SCOUTING = 0.25, 0.5  # how many of the values are shaken, and how far at most
ROUNDING = torch.finfo(torch.float32).eps


@dataclass(frozen=True)
class Leg:
    """So many gradients, at a pace that falls from the first to the last."""

    steps: int
    first_pace: float
    last_pace: float

    def pace(self, step: int) -> float:
        return float(self.first_pace * (self.last_pace / self.first_pace) ** (step / max(1, self.steps - 1)))


class Hunt:
    """What the searches on one batch share. `dtype` is that of the caller's images."""

    def __init__(self, problem: Problem, norm: Norm, dtype: torch.dtype, clean_logits: Tensor) -> None:
        self.problem, self.norm, self.clean_logits = problem, norm, clean_logits
        self.originals = problem.images.to(dtype)  # so that projection gives values that this dtype can hold
        self.likely, self.confirmed = Record(problem.images), Record(problem.images)  # the closest successes


class Homing:
    """One search, for one rival class of each image, or else for any success."""

    def __init__(self, hunt: Hunt, rivals: Tensor | None, *, exact: bool) -> None:
        problem = hunt.problem
        loss: Loss = margin if rivals is None else lead_of_rival
        answers = problem.labels if rivals is None else torch.stack([problem.labels, rivals], 1)
        self.hunt, self.norm, self.images, self.exact = hunt, hunt.norm, problem.images, exact
        self.probe = problem.victim.probe(loss, answers, problem.targeted, exact=exact)
        self.lead: Callable[[Tensor], Tensor] = lambda logits: loss(logits, answers, problem.targeted)
        self.gap = -self.lead(hunt.clean_logits)
        self.steps = STEPS[hunt.norm](hunt.norm, problem.images, problem.generator)
        self.direction = torch.zeros_like(problem.images)

    def linear_distance(self) -> Tensor:
        """How far the boundary would be if the model were linear. It takes one gradient, which sets the direction."""
        self.direction, unit = self._gradient(self.probe), self.steps.unit
        nearby = self.norm.step(self.images, self.direction, unit).clamp(0, 1)
        return unit * self.gap / total(self.direction * (nearby - self.images)).flatten().clamp_(min=TINY)

    def direct_start(self) -> Tensor:
        """Where that boundary would be."""
        radius = self._allowed(self.linear_distance())
        return self._project(self.norm.step(self.images, self.direction, radius) - self.images, radius)

    def scouted_start(self, known: Record, draws: int) -> Tensor:
        """A dense change along the mean gradient of shaken copies, which the search then thins out.

        It finds pixels that have no gradient in the clean image, but matter greatly once they have moved.
        """
        spread = LINF.distance(known.points, self.images)
        spread = per_image(torch.where(spread > 0, spread, WIDEST_SCOUTING).clamp_(max=WIDEST_SCOUTING))

        def shaken(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            draw = torch.empty_like(points).uniform_(-1, 1, generator=self.hunt.problem.generator) / SCOUTED_SHARE
            return self.probe((points + spread * draw * (draw.abs() < 1)).clamp_(0, 1), rows)

        self.direction = direction = self._gradient(mean_probe([shaken] * draws))
        slope = total(direction.abs() * room_towards(direction, self.images).sign_()).flatten().clamp_(min=TINY)
        dense = per_image((self.gap / slope).clamp_(max=WIDEST_SCOUTING / 2)) * direction.sign()
        radius = self._allowed(self.steps.thinning * self.norm.size(dense))
        return self._project(self.steps.advance(dense, direction, radius, 1.0), radius)

    def run(self, start: Tensor, leg: Leg, promising: Record) -> None:
        """Each point is offered to `promising`, with the distance at which the boundary seems to lie that way."""
        radius = self.norm.distance(start, self.images)
        overshoot = torch.full_like(radius, FIRST_OVERSHOOT * leg.first_pace)

        def move(current: Iterate, ball: Ball) -> Tensor:
            nonlocal radius, overshoot
            change = current.points - self.images
            size, doubt = self.norm.size(change), self._doubt(current)
            self._note_successes(current, size, doubt)
            lead = self.lead(current.logits)  # the probe's loss may be a mean over an ensemble's members
            # Where the model has flattened out, the mean slope since the clean image says more than the present one.
            slope = torch.maximum(total(current.gradient * change).flatten(), lead + self.gap)
            missing = ((doubt - lead) / slope.clamp_(min=TINY)).nan_to_num_(1.0)
            is_across = missing < 0
            promised = size * (1 + PESSIMISM * missing.clamp(min=0))
            promising.offer(current.points, torch.where(size > 0, promised, torch.inf))
            # Newton's method may creep up on the boundary for ever, so each failure aims further beyond it.
            overshoot = torch.where(is_across, overshoot / 4, overshoot * 2).clamp_(LEAST_OVERSHOOT, MOST_OVERSHOOT)
            radius = self._allowed(
                torch.where(is_across, size, radius) * (1 + DAMPING * missing.clamp(-0.5, 1) + overshoot)
            )
            self.direction = current.gradient.lerp(self.direction, MOMENTUM)
            return self._project(self.steps.advance(change, self.direction, radius, leg.pace(current.step)), radius)

        ascend(self.probe, move, start, self.hunt.problem.ball, leg.steps, shrink=False)

    def _doubt(self, current: Iterate) -> Tensor:
        """How far rounding may move the margin. A success must clear it, to hold in a batch of any other size too."""
        problem = self.hunt.problem
        height = current.logits.gather(1, problem.labels[:, None])[:, 0].abs()
        precision = max(16 * ROUNDING, torch.finfo(problem.victim.dtype or torch.float32).eps)
        return precision * height + ROUNDING * total(current.gradient.abs() * current.points).flatten()

    def _note_successes(self, current: Iterate, size: Tensor, doubt: Tensor) -> None:
        hunt = self.hunt
        is_success = margin(current.logits, hunt.problem.labels, hunt.problem.targeted) > doubt
        for record in (hunt.likely, hunt.confirmed) if self.exact else (hunt.likely,):
            record.offer(current.points, torch.where(is_success & (size > 0), size, torch.inf))

    def _gradient(self, probe: Probe) -> Tensor:
        return probe(self.images, torch.arange(len(self.images), device=self.images.device))[2]

    def _allowed(self, radius: Tensor) -> Tensor:
        best = self.hunt.confirmed if self.exact else self.hunt.likely
        return self.steps.allowed(radius.clamp(min=ROUNDING), best.scores)

    def _project(self, change: Tensor, radius: Tensor) -> Tensor:
        return self.norm.project(self.images + change, self.hunt.originals, radius)
