"""What a model's answers say about the labels. Each test needs evidence, so a few images trip none of them."""

import torch
from scipy.special import bdtr, bdtrc
from torch import Tensor

ALPHA = 0.005
USEFUL = 0.2  # above chance


def clearly_beats(hits: Tensor, other_hits: Tensor) -> bool:
    """McNemar's exact test, on the images where the two disagree."""
    wins, losses = int((hits & ~other_hits).sum()), int((~hits & other_hits).sum())
    return bool(bdtr(losses, wins + losses, 0.5) < ALPHA)


def is_clearly_useful(hits: Tensor, classes: int) -> bool:
    return bool(bdtrc(int(hits.sum()) - 1, len(hits), max(0.5, 1 / classes + USEFUL)) < ALPHA)


def is_near_chance(hits: Tensor, classes: int) -> bool:
    """Clearly of no use, and with no sign of being better than guessing: a weak model is let through."""
    right, count, chance = int(hits.sum()), len(hits), 1 / classes
    # Among many images, a model for another task is often a little better than chance.
    is_better = bdtrc(right - 1, count, chance) < 0.05 and right / count > chance + min(chance / 2, USEFUL / 4)
    return bool(bdtr(right, count, chance + USEFUL) < ALPHA and not is_better)


def better_shift(answers: Tensor, labels: Tensor, classes: int) -> tuple[int, Tensor] | None:
    """The step that, added to each label, makes far more answers right."""
    hits = answers == labels
    for step in (1, -1) if classes > 2 else ():
        shifted = answers == (labels + step) % classes
        is_good = shifted.float().mean() > max(2 * float(hits.float().mean()), 1 / classes + USEFUL)
        if is_good and clearly_beats(shifted, hits):
            return step, shifted
    return None


def mistaken_classes(answers: Tensor, labels: Tensor) -> dict[int, int]:
    """The classes whose images are mostly given one other class, clearly more often than their own."""
    mistaken = {}
    for label in labels.unique().tolist():
        given = answers[labels == label]
        usual = int(torch.mode(given).values)
        if 2 * (given == usual).sum() > len(given) and clearly_beats(given == usual, given == label):
            mistaken[label] = usual
    return mistaken
