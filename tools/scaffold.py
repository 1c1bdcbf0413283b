"""Making a new arena."""

import json
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from ..harness.arena import SETTINGS_FILE
from ..harness.datasets import BUILT_IN, load_dataset
from ..harness.entries.discovery import BASELINES, METADATA
from ..harness.errors import ArenaError
from ..harness.rounds.runtime import package_folder
from ..harness.settings import Settings, format_size

IMAGENET_CLASSES = 1000


def create_arena(
    folder: Path, settings: Settings, only: Collection[str] | None = None, time_share: float = 1
) -> list[str]:
    """Write arena.toml and copy in the baselines, or `only` some. Returns those that have no model for the dataset."""
    if (folder / SETTINGS_FILE).exists():
        raise ArenaError(f"{folder} is an arena already")
    classes = load_dataset(settings, Path.cwd()).classes
    dataset = settings.dataset
    if dataset not in BUILT_IN and Path(dataset).expanduser().exists():
        relative = os.path.relpath(Path(dataset).expanduser().resolve(), folder.resolve())
        dataset = dataset if Path(dataset).is_absolute() else f"./{relative}" if relative in BUILT_IN else relative

    drop_folder = folder / settings.submissions
    drop_folder.mkdir(parents=True, exist_ok=True)
    left_out = []
    for source in sorted(path.parent for path in (package_folder("submissions") / BASELINES).glob(f"*/{METADATA}")):
        destination = drop_folder / BASELINES / source.name
        if (only is not None and source.name not in only) or destination.exists():
            continue
        metadata = json.loads((source / METADATA).read_text())
        if "time_share" in metadata:
            metadata["time_share"] = time_share
        weights = metadata.pop("imagenet_weights", None)
        if "models" in metadata and dataset not in BUILT_IN:
            if classes != IMAGENET_CLASSES:
                left_out.append(source.name)
                continue
            del metadata["models"]
            metadata["weights"] = weights
        shutil.copytree(
            source, destination, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile
        )
        (destination / METADATA).write_text(json.dumps(metadata, indent=2) + "\n")
    (folder / SETTINGS_FILE).write_text(_settings_text(settings, dataset), "utf-8")
    return left_out


def _settings_text(settings: Settings, dataset: str) -> str:
    limits = settings.limits
    return f"""\
dataset = {json.dumps(dataset, ensure_ascii=False)}  # a built-in name, or a folder or .npz relative to this file
{"" if settings.images else "# "}images = {settings.images or 1000}  # a seeded sample of that size
epsilons = {settings.epsilons}  # L-inf, in 8-bit levels, dealt evenly over the shuffled images
batch_size = {settings.batch_size}  # most images per attack run
count_own_team = false  # true scores a team's attacks against its own defenses

[limits]
seconds = {limits.seconds:g}  # per 100 images, and no less for a smaller batch
memory = "{format_size(limits.memory)}"
cpus = {limits.cpus}  # per job
"""
