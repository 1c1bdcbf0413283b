"""Training methods, briefly: all at equal settings, and the quick ones at equal time."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from statistics import median
from time import process_time
from typing import Any

import torch

from ... import attacks, defenses, models
from ...defenses import Recipe
from ...defenses.training.data import Labelled
from ..datasets.arrays import Arrays, as_images
from .common import Row, matches, timed

BRIEF = Recipe(
    optimiser="muon", lr=0.03, weight_decay=0.1, warm_up=0.1, epoch_size=25_000, batch_size=256, flip=True, held_out=0
)
STEPS = 4
VARIANTS: dict[str, dict[str, Any]] = {
    "standard": {},
    "fast-fgsm": {"method": "fast-fgsm", "steps": 1},
    "n-fgsm": {"method": "n-fgsm", "steps": 1},
    "madry": {"method": "madry"},
    "fat": {"method": "fat", "tau": "1"},
    "gairat": {"method": "gairat"},
    "gair-fat": {"method": "gair-fat", "tau": "1", "lam": 0.0},
    "trades": {"method": "trades"},
    "rst": {"method": "rst"},
    "rst-stab": {"method": "rst-stab"},
    "gair-rst": {"method": "gair-rst", "lam": 1.0},
    "manifold, dense": {"method": "manifold", "graph": "dense", "gamma_output": 1.0},
    "manifold, sparse": {"method": "manifold"},
    "manifold, Hamming": {"method": "manifold", "gamma_hamming": 24.0},
}
PIECES: dict[str, dict[str, Any]] = {
    "fast-fgsm": {"method": "fast-fgsm"},
    "n-fgsm": {"method": "n-fgsm"},
    "fast-fgsm, AWP": {"method": "fast-fgsm", "awp": 0.01},
    "fast-fgsm, IDBH": {"method": "fast-fgsm", "shift": 0, "idbh": "weak"},
    "madry, 2 steps": {"method": "madry", "steps": 2},
    "trades, 10 steps": {"method": "trades"},
    "trades, 2 steps": {"method": "trades", "steps": 2, "beta": 11.0, "eps_ramp": "0:0,100%:1"},
}
TRIAL_BATCHES, STAGES = 12, 10


def compare(
    train: Arrays, test: Arrays, extra: Labelled | None, architecture: str, epochs: int, eps: float
) -> Iterator[Row]:
    """The RST methods need `extra`, which then takes the place of as many labelled images, up to four fifths."""
    images, labels = as_images(test.pixels), torch.tensor(test.labels)
    for name, settings in VARIANTS.items():
        recipe = replace(replace(BRIEF, architecture=architecture, epochs=epochs, eps=eps, steps=STEPS), **settings)
        count, own_extra = len(train.labels), extra if "rst" in name else None
        if "rst" in name:
            if extra is None:
                continue
            count = max(count // 5, count - len(extra[1]))
        model, seconds = timed(
            partial(defenses.train, train.pixels[:count], train.labels[:count], train.classes, recipe, extra=own_extra)
        )
        correct = {
            "clean": int((models.predict(model, images) == labels).sum()),
            "PGD-20": matches(model, attacks.pgd20(model, images, labels, eps=eps), labels),
            "PGD+": matches(model, attacks.pgd_plus(model, images, labels, eps=eps), labels),
            "evaluate": int(attacks.evaluate(model, images, labels, eps=eps).robust.sum()),
        }
        yield {"method": name, "seconds": round(seconds)} | {
            k: round(100 * n / len(labels), 1) for k, n in correct.items()
        }


def at_equal_time(data: Arrays, held_out: int, architecture: str, seconds: float, eps: float) -> Iterator[Row]:
    """Each piece sees as many images as a short trial says fit into the CPU seconds. The last images judge it."""
    if not 0 < held_out <= len(data.labels) - BRIEF.batch_size:
        raise ValueError(f"{len(data.labels)} images are too few to hold out {held_out} and train on the rest")
    train = partial(defenses.train, data.pixels[:-held_out], data.labels[:-held_out], data.classes)
    images, labels = as_images(data.pixels[-held_out:]), torch.tensor(data.labels[-held_out:])
    for name, settings in PIECES.items():
        recipe = replace(replace(BRIEF, architecture=architecture, eps=eps, shift=2), **settings)
        batches = max(1, round(seconds / _seconds_for_a_batch(train, recipe) / STAGES))
        started = process_time()
        model = train(replace(recipe, epochs=STAGES, epoch_size=batches * recipe.batch_size))
        spent = process_time() - started
        result = attacks.evaluate(model, images, labels, eps=eps)
        yield {
            "recipe": name,
            "CPU seconds": round(spent),
            "images seen": STAGES * batches * recipe.batch_size,
            "clean": round(100 * result.clean_accuracy, 1),
            "robust": round(100 * result.robust_accuracy, 1),
        }


def _seconds_for_a_batch(train: Callable[..., object], recipe: Recipe) -> float:
    times: list[float] = []
    trial = replace(recipe, epochs=1, epoch_size=TRIAL_BATCHES * recipe.batch_size)
    train(trial, on_step=lambda *_: times.append(process_time()))
    return median(later - earlier for earlier, later in pairwise(times))
