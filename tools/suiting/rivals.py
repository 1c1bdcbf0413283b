"""Trying the usual alternatives to what was assumed of a checkpoint."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

from ... import models
from ...models import Classifier, Spec
from ...models.published.normalisations import CIFAR100, USUAL, Normalisation
from .answers import clearly_beats

SCREENED = 16  # images that the model gets wrong, and as many that it gets right
FINALISTS = 4
MOST_ENLARGED = 3  # a side; the cost grows with its square


def better_rivals(model: Classifier, images: Tensor, labels: Tensor, hits: Tensor) -> list[tuple[str, int]]:
    """The options of each reading of the file that is clearly better, with how many it gets right; the best first."""
    if not clearly_beats(torch.ones_like(hits), hits):
        return []
    groups = [rows for rows in (torch.nonzero(~hits)[:, 0], torch.nonzero(hits)[:, 0]) if len(rows)]
    hopeful = []
    for rival in _rivals(model, images):
        with suppress(RuntimeError, AssertionError):  # a network that takes only one size
            scores = [_score(rival, images[rows[:SCREENED]], labels[rows[:SCREENED]]) for rows in groups]
            right = sum(float(s[0].float().mean()) * len(rows) for s, rows in zip(scores, groups, strict=True))
            if right > hits.sum():
                hopeful.append((-right, sum(loss for _, loss in scores), rival))
    finalists = [(*_score(rival, images, labels), rival) for *_, rival in sorted(hopeful, key=_ranks)[:FINALISTS]]
    best = max((own for own, *_ in finalists), key=torch.sum, default=hits)
    finalists = [finalist for finalist in finalists if not clearly_beats(best, finalist[0])]
    better = [(-int(own.sum()), loss, rival) for own, loss, rival in finalists if clearly_beats(own, hits)]
    return [(_options_for(rival.spec, model), -right) for right, _, rival in sorted(better, key=_ranks)]


def _options_for(spec: Spec, model: Classifier) -> str:
    """What to type to settle all that was assumed of `model` as `spec` has it."""
    assert model.guess
    options = [f"--architecture {spec.architecture}"] if model.guess.twins else []
    options += [Normalisation(spec.mean, spec.std).options()] if model.guess.normalisation else []
    if tuple(spec.size) != tuple(model.spec.size) or not options:
        options += [f"--input-size {','.join(map(str, dict.fromkeys(spec.size)))}"]
    return " ".join(options)


def _ranks(scored: tuple[float, float, Classifier]) -> tuple[float, float]:
    return scored[:2]


def _score(model: Classifier, images: Tensor, labels: Tensor) -> tuple[Tensor, float]:
    logits = models.logits(model, images)
    return logits.argmax(1) == labels, float(F.cross_entropy(logits, labels))


def _rivals(model: Classifier, images: Tensor) -> Iterator[Classifier]:
    spec, guess = model.spec, model.guess
    assert guess
    readings = {spec.architecture: model}
    for twin in guess.twins:
        readings[twin] = models.build(replace(spec, architecture=twin))
        readings[twin].network.load_state_dict(model.network.state_dict())
    normalisations = [Normalisation(tuple(spec.mean), tuple(spec.std))]
    if guess.normalisation:
        normalisations += [usual for usual in USUAL.get(spec.channels, []) if usual != CIFAR100 or spec.classes > 10]
        std, mean = torch.std_mean(images, (0, 2, 3) if images.shape[1] == spec.channels else (0, 1, 2, 3))
        own = Normalisation(*(tuple(round(x, 3) for x in values.flatten().tolist()) for values in (mean, std)))
        # The images' own statistics, unless they are those of a known set, whose exact figures are likelier.
        if min(own.std) > 0 and not any(_are_near(own, known) for known in normalisations):
            normalisations.append(own)
    sizes = [tuple(spec.size)]
    if guess.size and max(images.shape[2:]) <= MOST_ENLARGED * max(spec.size):
        sizes.append(tuple(images.shape[2:]))
    _, *others = product(readings, dict.fromkeys(normalisations), dict.fromkeys(sizes))
    for name, (means, stds), size in others:
        yield readings[name].with_spec(replace(spec, architecture=name, mean=means, std=stds, size=size)).eval()


def _are_near(one: Normalisation, other: Normalisation) -> bool:
    return all((torch.tensor(a) - torch.tensor(b)).abs().max() < 0.025 for a, b in zip(one, other, strict=True))
