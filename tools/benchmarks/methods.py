"""Every training method, briefly and at equal settings, under a weak attack and a strong one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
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
