"""Making a new arena."""

import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from ...harness.arena import SETTINGS_FILE, Arena
from ...harness.arena.settings import Settings
from ...harness.check.strength import QUICK, quick_baselines
from ...harness.common.errors import ArenaError
from ...harness.common.sizes import format_size
from ...harness.datasets import load_dataset
from ...harness.datasets.public import BUILT_IN, CLASS_NAMES, is_public
from ...harness.entries.discovery import BASELINES, METADATA, Found
from ...harness.runtime.library import package_folder

IMAGENET_CLASSES = 1000


def create_arena(
    folder: Path, settings: Settings, only: Collection[str] | None = None, time_share: float = 1
) -> list[str]:
    """Write arena.toml and copy in the baselines, or `only` some. Returns those that can't play here."""
    if (folder / SETTINGS_FILE).exists():
        raise ArenaError(f"{folder} is an arena already")
    classes = load_dataset(settings, Path.cwd()).classes
    left_out = copy_baselines(folder / settings.submissions, settings, classes, only, time_share)
    (folder / SETTINGS_FILE).write_text(_settings_text(settings, folder), "utf-8")
    return left_out


def copy_baselines(
    drop_folder: Path, settings: Settings, classes: int, only: Collection[str] | None = None, time_share: float = 1
) -> list[str]:
    """With models for this dataset. Returns those that can't play on it."""
    dataset = settings.dataset if is_public(settings.dataset) else ""
    drop_folder.mkdir(parents=True, exist_ok=True)
    left_out = []
    for source in sorted(path.parent for path in (package_folder("submissions") / BASELINES).glob(f"*/{METADATA}")):
        destination = drop_folder / BASELINES / source.name
        if (only is not None and source.name not in only) or destination.exists():
            continue
        metadata = json.loads((source / METADATA).read_text())
        if "time_share" in metadata:
            metadata["time_share"] = time_share
        lacks_something = "post_training" in metadata and not settings.training_set
        if "models" in metadata:
            keys = models_for(dataset, classes, metadata.pop("models"), metadata.pop("imagenet_weights", None))
            metadata, lacks_something = metadata | keys, lacks_something or not keys
        if lacks_something:
            left_out.append(source.name)
            continue
        shutil.copytree(
            source, destination, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile
        )
        (destination / METADATA).write_text(json.dumps(metadata, indent=2) + "\n")
    return left_out


def baselines_to_meet(arena: Arena, classes: int, scratch: Path) -> list[Found]:
    """For `check`: the arena's, or if it has none, those that `init` would give it, provided that they have models."""
    if any((arena.submissions / BASELINES).glob("*")):
        return quick_baselines(arena)
    stand_in = Arena(scratch, arena.settings.model_copy(update={"submissions": "drop folder"}))
    return (
        []
        if "plain" in copy_baselines(stand_in.submissions, arena.settings, classes, QUICK)
        else quick_baselines(stand_in)
    )


def shipped_path(name: str) -> Path:
    return package_folder("models") / "weights" / f"{name}.safetensors"


def models_for(
    dataset: str, classes: int, on_fashion: list[str], on_imagenet: list[str] | None
) -> dict[str, list[str]]:
    """The key of metadata.json that names the counterparts of these models, if there are any."""
    if classes == IMAGENET_CLASSES and on_imagenet:
        return {"weights": on_imagenet}
    names = [name.replace("fashion", dataset) for name in on_fashion] if dataset in CLASS_NAMES else []
    shipped = [name for name in names if shipped_path(name).exists()]
    return {"models": shipped} if shipped and shipped[0] == names[0] else {}


def _seen_from(folder: Path, dataset: str) -> str:
    path = Path(dataset).expanduser()
    if dataset in BUILT_IN or path.is_absolute() or not path.exists():
        return dataset
    relative = os.path.relpath(path.resolve(), folder.resolve())
    return f"./{relative}" if relative in CLASS_NAMES else relative


def _settings_text(settings: Settings, folder: Path) -> str:
    def quoted(dataset: str) -> str:
        return json.dumps(_seen_from(folder, dataset), ensure_ascii=False)

    limits = settings.limits
    return f"""\
dataset = {quoted(settings.dataset)}  # a public set's name, or a folder or .npz relative to this file
{"" if settings.images else "# "}images = {settings.images or 1000}  # a seeded sample of that size
{"" if settings.training_set else "# "}training_set = {quoted(settings.training_set or "fashion")}  # offered to entries
epsilons = {settings.epsilons}  # L-inf, in 8-bit levels, dealt evenly over the shuffled images
batch_size = {settings.batch_size}  # most images per attack run
scoring = "rate"  # or "2017", for the rules of that contest's final
# panel = ["baselines/*"]  # the only entries that count as opponents
rank_baselines = true  # false shows them without a rank
# entries_per_team = 2  # in each track
# exclude = ["alice/old"]  # entries or teams that don't play

[limits]
seconds = {limits.seconds:g}  # per 100 images, and no less for a smaller batch
memory = "{format_size(limits.memory)}"
cpus = {limits.cpus}  # per job
# gpu = 0.25  # of a card, per job; unset, it suits the machine and the images
"""
