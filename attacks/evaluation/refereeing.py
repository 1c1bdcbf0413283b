"""Searching on one form of a model, while the model as it was given has the last word."""

import torch
from torch import Tensor, nn

from ..losses import margin, succeeded
from ..victim import Victim

VOTES = 15
MOST_MISSES = 1  # of those votes, for a search to stop. A bare majority would often be lost in fresh draws.
MOST_DRAWS, CLEAR_LEAD = 101, 11  # for a verdict


class Refereed(Victim):
    def __init__(self, model: nn.Module, referee: Victim, images: Tensor) -> None:
        super().__init__(model, images, referee.highest_label, passes=100, fast=True)
        self.referee, self.is_random = referee, referee.is_random
        self.device, self.dtype, self.batch_size = referee.device, referee.dtype, referee.batch_size

    def judge(self, points: Tensor, labels: Tensor, targeted: bool = False) -> tuple[Tensor, Tensor]:
        if not self.is_random:
            success, logits = super().judge(points, labels, targeted)
            return success if self.model is self.referee.model else self.confirm(points, labels, targeted), logits
        with torch.no_grad():
            draws = torch.stack([self.exact(points) for _ in range(2 * VOTES)]).to(points.dtype)
        # Each draw may favour another wrong class, which the margin of the mean would miss.
        logits, typical = draws.mean(0), torch.stack([margin(draw, labels, False) for draw in draws]).quantile(0.5, 0)
        shift = margin(logits, labels, False) - typical
        return self.confirm(points, labels, targeted), logits.scatter_add(1, labels[:, None], shift[:, None])

    def confirm(self, points: Tensor, labels: Tensor, targeted: bool) -> Tensor:
        misses, (votes, allowed) = torch.zeros_like(labels), (VOTES, MOST_MISSES) if self.is_random else (1, 0)
        with torch.no_grad():
            for _ in range(votes):
                if len(rows := (misses <= allowed).nonzero()[:, 0]):
                    misses[rows] += ~succeeded(self.referee.exact(points[rows]), labels[rows], targeted)
        return misses <= allowed


def verdict(victim: Victim, points: Tensor, labels: Tensor, targeted: bool = False) -> tuple[Tensor, Tensor]:
    """Whether the attack succeeds in most draws, and the logits of the first. Only close calls get many draws."""
    wrong, logits = victim.judge(points, labels, targeted)
    leads = 2 * wrong.long() - 1
    for _ in range(MOST_DRAWS - 1 if victim.is_random else 0):
        if len(rows := (leads.abs() < CLEAR_LEAD).nonzero()[:, 0]):
            leads[rows] += 2 * victim.judge(points[rows], labels[rows], targeted)[0].long() - 1
    return leads > 0, logits
