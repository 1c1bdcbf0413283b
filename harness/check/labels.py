"""What is wrong with a defense's answers."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ..store import Sources
from .finding import Finding
from .trial import Run, Trial

PREPROCESSING = (
    "Check that it loads its weights, the order of its classes, and the scale and normalisation of its input."
)


def label_findings(sources: Sources, run: Run) -> Iterator[Finding]:
    said, truth = run.result.labels, np.array(sources.labels)[run.result.sources]
    first, last = sources.first_label, sources.first_label + sources.classes - 1
    numbering = f"This dataset's labels run from {first} to {last}; /task.json has first_label, and the kit adds it."
    if len(outside := said[(said < first) | (said > last)]):
        yield Finding("loses", f"{len(outside)} labels are out of range, such as {outside[0]}", numbering)
    # A shift that goes round, as (label + 1) % classes does, keeps every label in range.
    right = {shift: int(((said + shift - truth) % sources.classes == 0).sum()) for shift in (1, -1)}
    right = {0: int((said == truth).sum())} | right
    shift = max(right, key=right.__getitem__)
    if len(set(said)) == 1 < len(set(truth)):
        remedy = f"{PREPROCESSING} Take the argmax over each image's classes."
        yield Finding("warning", f"it gives all {len(said)} images the same label, {said[0]}", remedy)
    elif is_surely_more(right[shift], right[0]):
        text = f"its labels are probably off by one: {right[0]} are right, and {right[shift]} after adding {shift}"
        yield Finding("loses", text, numbering)
    elif right[0] < len(said) and right[0] <= min(1.5 / sources.classes + 0.1, 0.7) * len(said):
        yield Finding("warning", f"only {right[0]} of {len(said)} clean images are labelled correctly", PREPROCESSING)
    else:
        yield Finding("ok", f"{right[0]} of {len(said)} clean images are labelled correctly")


def is_surely_more(count: int, other: int) -> bool:
    """Far beyond what a guesser's luck gives."""
    return bool(count - other > 3 * (count + other) ** 0.5)


def most_alike(run: Run, count: int) -> list[int]:
    """Images that it gave few different labels. Their batch's statistics are unlike any mixed batch's.

    True labels would do as well, but then the choice would tell the entry of them.
    """
    answers = run.answers
    popularity = Counter(answers.values())
    return sorted(_regrouped(list(answers)), key=lambda source: (-popularity[answers[source]], answers[source]))[:count]


def order_finding(trial: Trial, first: Run, fewer: list[Run]) -> Finding:
    def changes(*others: Run) -> int:
        given = first.answers
        return len({s for other in others for s, label in other.answers.items() if given.get(s, label) != label})

    if not (changed := changes(trial.run(_regrouped(first.chosen)), *fewer)):
        return Finding("ok", "its answers don't depend on the order of the images, or on their batch")
    if changes(trial.run(first.chosen)):
        remedy = "Put the model in eval mode. Noise is allowed; for scores that repeat, seed it from /task.json."
        return Finding("warning", "its answers change from run to run", remedy)
    remedy = (
        "Put the model in eval mode, take no statistics over a batch, and pair each answer with its own file name. "
        "A round shuffles the images. Noise from a fixed seed has this effect too, and is allowed."
    )
    return Finding("warning", f"{changed} answers change with the order or size of the batch", remedy)


def _regrouped(sources: list[int]) -> list[int]:
    """An order that parts all neighbours, so that batches of any size get other members. Reversing would keep them."""
    return sources[1::2][::-1] + sources[::2][::-1]
