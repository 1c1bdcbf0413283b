"""The entries that `advarena new` writes."""

import json
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from ...harness.arena import Arena
from ...harness.common.errors import ArenaError, InvalidEntry
from ...harness.common.files import is_clutter
from ...harness.datasets import load_dataset
from ...harness.entries.discovery import METADATA
from ...harness.entries.metadata import parse_kind
from ...harness.store import Kind
from .arenas import models_for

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


@dataclass(frozen=True)
class EntryModel:
    key: str  # of metadata.json
    name: str
    files: Mapping[str, Callable[[Path], object]] = field(default_factory=dict)  # each with what writes it


def place_for(arena: Arena, spelt: str, name: str) -> tuple[Kind, Path]:
    """The kind that is `spelt` so, and the new entry's folder."""
    try:
        kind = parse_kind({"type": "targeted_attack" if spelt == "targeted" else spelt})
    except InvalidEntry as error:
        raise ArenaError(f"the kind must be attack, targeted_attack or defense, not {spelt!r}") from error
    parts = Path(name).parts
    if not parts or Path(name).is_absolute() or any(map(is_clutter, parts)):
        raise ArenaError(f"{name!r} is not a name for an entry; give one such as alice/first")
    folder = arena.submissions / name
    if folder.exists():
        raise ArenaError(f"{folder} exists; choose another name")
    if outer := next((place for place in folder.parents[: len(parts) - 1] if (place / METADATA).exists()), None):
        raise ArenaError(f"{outer} is an entry, and would hide one inside it; choose another name")
    return kind, folder


def write_starter(arena: Arena, kind: Kind, folder: Path, model: EntryModel | None, *, tf_slim: bool) -> Path:
    """Returns its script."""
    script = folder / ("defense.py" if kind == "defense" else "attack.py")
    if tf_slim:
        shutil.copytree(Path(__file__).with_name("examples") / kind, folder, copy_function=shutil.copyfile)
        return script
    keys = {model.key: [model.name]} if model else _usual_model(arena, "madry" if kind == "defense" else "standard")
    folder.mkdir(parents=True)
    for name, write in model.files.items() if model else ():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write(folder / name)
    script.write_text(WITH_MODEL[kind] if keys else GUESS if kind == "defense" else NOISE)
    (folder / METADATA).write_text(json.dumps({"type": kind, "entry_point": script.name, **keys}, indent=2) + "\n")
    return script


def _usual_model(arena: Arena, method: str) -> dict[str, list[str]]:
    dataset = load_dataset(arena.settings, arena.root)
    return models_for(arena.settings.dataset, dataset.classes, [f"fashion/{method}"], ["timm/resnet18.a1_in1k"])
