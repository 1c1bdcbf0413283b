"""What became of each image. Scores, `inspect` and the report all take it from here."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from .tracks import Track

OutcomeName = Literal["correct", "wrong", "hit_target", "no_image", "no_label"]
OUTCOMES: tuple[OutcomeName, ...] = get_args(OutcomeName)
CORRECT, WRONG, HIT_TARGET, NO_IMAGE, NO_LABEL = range(len(OUTCOMES))

UNANSWERED = np.iinfo(np.int64).min  # stands in an array of labels where there is none
CLEAN = "clean"  # what the untouched images are called where an attack's name would be shown

Mask = NDArray[np.bool_]
Labels = NDArray[np.int64]
Outcomes = NDArray[np.uint8]


@dataclass(frozen=True)
class Meeting:
    """One attack against every defense."""

    track: Track
    outcomes: Outcomes  # [defense, image]
    on_clean: Outcomes  # the same, for the untouched images
    distances: NDArray[Any]  # [image], within the budget, and NaN where there is no image
    epsilons: NDArray[Any]  # [image]


@dataclass(frozen=True)
class Turnout:
    """What each entry delivered, whether it was right or wrong."""

    has_image: Mask  # [attack, image]
    got_through_clean: Mask  # [defense]
    left_unlabelled: Mask  # [attack, defense]


def outcomes_of(said: Labels, has_image: Mask, true_labels: Labels, targets: Labels | None) -> Outcomes:
    """`said` is [defense, image], and the others [image]. Only a targeted attack has targets."""
    outcomes: Outcomes = (said != true_labels).astype(np.uint8)  # CORRECT or WRONG
    if targets is not None:
        outcomes[said == targets] = HIT_TARGET
    outcomes[said == UNANSWERED] = NO_LABEL
    outcomes[:, ~has_image] = NO_IMAGE
    return outcomes
