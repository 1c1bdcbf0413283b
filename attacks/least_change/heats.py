"""How the passes are spent: a few on each of many rival classes, then more and more on those that are nearest."""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from ..loop import per_image
from .homing import Homing, Hunt, Leg
from .record import Record


@dataclass(frozen=True)
class Heat:
    rivals: int
    share: float  # of all steps
    fewest_steps: int  # for a rival; where the share gives less, fewer rivals run
    start: Literal["direct", "scouted", "best"]
    last_pace: float


HEATS = (
    Heat(9, 0.21, 2, "direct", 0.5),
    Heat(4, 0.34, 16, "scouted", 0.15),
    Heat(2, 0.17, 16, "scouted", 0.04),
    Heat(1, 0.2, 1, "best", 0.01),
)
FINISHING_PACES = 0.02, 0.001
SCREENING_SHARE, SCOUTING_SHARE = 0.125, 0.25


def closest(hunt: Hunt, steps: int) -> Tensor:
    """The closest confirmed successes after so many gradients, and the clean image where there is none."""
    problem = hunt.problem
    rivals, spent = _likely_rivals(hunt, int(SCREENING_SHARE * steps))
    records, steps = [Record(problem.images) for _ in rivals], steps - spent
    left = steps
    for heat in HEATS:
        budget = int(heat.share * steps)
        count = min(heat.rivals, len(rivals), max(1, budget // heat.fewest_steps))
        rivals, records = rivals[:count], records[:count]
        for rival, record in zip(rivals, records, strict=True):
            _race(hunt, heat, None if problem.targeted else rival, record, budget // count)
            left -= budget // count
        rivals, records = _nearest_first(rivals, records)
    start = torch.where(per_image(hunt.likely.scores.isinf()), records[0].points, hunt.likely.points)
    Homing(hunt, None, exact=True).run(start, Leg(left, *FINISHING_PACES), records[0])
    return hunt.confirmed.points


def _likely_rivals(hunt: Hunt, most_steps: int) -> tuple[Tensor, int]:
    """Classes by rank and image, and the gradients that it took to rank them."""
    labels = hunt.problem.labels
    if hunt.problem.targeted:
        return labels[None], 0
    rivals = hunt.clean_logits.scatter(1, labels[:, None], torch.inf).argsort(1, descending=True).T[1:]
    if min(len(rivals), most_steps) <= HEATS[0].rivals:
        return rivals[: HEATS[0].rivals], 0
    rivals = rivals[:most_steps]
    distances = torch.stack([Homing(hunt, rival, exact=True).linear_distance() for rival in rivals])
    return rivals.gather(0, distances.argsort(dim=0, stable=True)[: HEATS[0].rivals]), len(rivals)


def _race(hunt: Hunt, heat: Heat, rival: Tensor | None, record: Record, steps: int) -> None:
    # The direct search is exact, since the fast path's rounding would hide a boundary that is very near.
    homing = Homing(hunt, rival, exact=heat.start == "direct")
    if heat.start == "direct":
        start, spent = homing.direct_start(), 1
    elif heat.start == "scouted":
        start = homing.scouted_start(record, spent := int(SCOUTING_SHARE * steps))
    else:
        start, spent = record.points, 0
    homing.run(start, Leg(steps - spent, 1.0, heat.last_pace), record)


def _nearest_first(rivals: Tensor, records: list[Record]) -> tuple[Tensor, list[Record]]:
    """Each image's rivals in the order of their promise."""
    scores, order = torch.stack([record.scores for record in records]).sort(dim=0, stable=True)
    points = torch.stack([record.points for record in records]).take_along_dim(order[..., None, None, None], 0)
    return rivals.gather(0, order), [Record(*pair) for pair in zip(points, scores, strict=True)]
