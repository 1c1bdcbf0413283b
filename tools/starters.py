"""The entries that `advarena new` writes."""

import json
import shutil
from pathlib import Path
from typing import Any

from ..harness.arena import Arena
from ..harness.datasets import load_dataset
from ..harness.entries.discovery import METADATA
from ..harness.entries.metadata import parse_kind
from ..harness.errors import ArenaError, InvalidEntry
from ..harness.files import is_clutter
from .scaffold import models_for, shipped_path

WITH_MODEL = {
    "attack": '''"""PGD on a model of our own, in the hope that it transfers. Attacks are not told the true labels."""

from advarena import attacks, models
from advarena.submissions import kit

net = models.Ensemble(kit.load_models())  # named in metadata.json


def perturb(batch: kit.Batch):
    labels = models.predict(net, batch.images)
    return attacks.pgd(net, batch.images, labels, eps=batch.eps, steps=10, momentum=1.0)


kit.attack(perturb)
''',
    "targeted_attack": '''"""PGD towards the given targets, on a model of our own."""

from advarena import attacks, models
from advarena.submissions import kit

net = models.Ensemble(kit.load_models())  # named in metadata.json


def perturb(batch: kit.Batch):
    return attacks.pgd(net, batch.images, batch.targets, eps=batch.eps, steps=20, momentum=1.0, targeted=True)


kit.attack(perturb)
''',
    "defense": '''"""A classifier. Pixels are in [0, 1] and classes count from 0; the kit does the rest."""

from advarena import models
from advarena.submissions import kit

net = models.Ensemble(kit.load_models())  # named in metadata.json


def classify(batch: kit.Batch):
    return models.predict(net, batch.images)


kit.defend(classify)
''',
}
NOISE = '''"""Random noise. With a model for this dataset, `advarena new --model` writes a real attack."""

import numpy as np

from advarena.submissions import kit

generator = np.random.default_rng(kit.task().seed)


def perturb(batch: kit.Batch):
    return batch.pixels + batch.eps * generator.choice([-1, 1], batch.pixels.shape)


kit.attack(perturb)
'''
GUESS = '''"""A guess from brightness. With a model for this dataset, `advarena new --model` writes a real defense."""

from advarena.submissions import kit


def classify(batch: kit.Batch):
    return (batch.pixels.mean((1, 2, 3)) * (kit.task().classes - 1)).round()


kit.defend(classify)
'''


def write_starter(arena: Arena, kind: str, name: str, model: str | None, *, tf_slim: bool) -> Path:
    """Returns its script."""
    try:
        kind = parse_kind({"type": "targeted_attack" if kind == "targeted" else kind})
    except InvalidEntry as error:
        raise ArenaError(f"the kind must be attack, targeted_attack or defense, not {kind!r}") from error
    parts = Path(name).parts
    if not parts or Path(name).is_absolute() or any(map(is_clutter, parts)):
        raise ArenaError(f"{name!r} is not a name for an entry; give one such as alice/first")
    folder = arena.submissions / name
    if folder.exists():
        raise ArenaError(f"{folder} exists; choose another name")
    if outer := next((place for place in folder.parents[: len(parts) - 1] if (place / METADATA).exists()), None):
        raise ArenaError(f"{outer} is an entry, and would hide one inside it; choose another name")

    script = folder / ("defense.py" if kind == "defense" else "attack.py")
    if tf_slim:
        if model:
            raise ArenaError(f"a tf-slim entry lists its checkpoints in its {METADATA}, not in --model")
        shutil.copytree(Path(__file__).with_name("examples") / kind, folder, copy_function=shutil.copyfile)
        return script
    keys = _model_keys(arena, model, "madry" if kind == "defense" else "standard")
    folder.mkdir(parents=True)
    if model and Path(model).is_file():
        shutil.copyfile(model, folder / Path(model).name)
    script.write_text(WITH_MODEL[kind] if keys else GUESS if kind == "defense" else NOISE)
    (folder / METADATA).write_text(json.dumps({"type": kind, "entry_point": script.name, **keys}, indent=2) + "\n")
    return script


def _model_keys(arena: Arena, model: str | None, method: str) -> dict[str, Any]:
    if model is None:
        dataset = load_dataset(arena.settings, arena.root)
        return models_for(arena.settings.dataset, dataset.classes, [f"fashion/{method}"], ["timm/resnet18.a1_in1k"])
    if Path(model).is_file():
        return {"models": [f"./{Path(model).name}"]}
    if model.startswith(("timm:", "timm/")):
        return {"weights": [f"timm/{model[len('timm:') :]}"]}
    if not shipped_path(model).exists():
        raise ArenaError(f"{model!r} is not a file, a shipped model or timm:NAME")
    return {"models": [model]}
