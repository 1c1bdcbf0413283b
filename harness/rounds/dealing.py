"""From a dataset to the sources of a round: sample, shuffle, draw targets, deal epsilons, cut batches."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from .. import images
from ..arena import Arena
from ..datasets import Dataset, load_dataset, locate
from ..datasets.copies import without_copies
from ..files import is_clutter, signature
from ..hashing import digest, draw, shuffled
from ..settings import Settings
from ..store import Batch, Blobs, Sources, Store
from ..store.packs import write_pack

DEFENSE_RUN_IMAGES = 1000
ABOUT_SOURCES = {
    "dataset",
    "images",
    "image_size",
    "classes",
    "first_label",
    "class_names",
    "epsilons",
    "batch_size",
    "seed",
}


def current_sources(arena: Arena, store: Store, notify: Callable[[str], None] = lambda message: None) -> Sources:
    """The dataset is read only if one of its files or settings has changed."""
    settings = arena.settings
    files = file_states(locate(settings, arena.root))
    if isinstance(settings.class_names, str):
        files += file_states(arena.root / settings.class_names)
    state = digest(settings.model_dump(include=ABOUT_SOURCES), files)
    known = store.recall("dealt", state)
    if not known or not store.holds(batch["pack"] for batch in known["sources"]["batches"]):
        sources, note = deal(load_dataset(settings, arena.root), settings, store.blobs)
        store.remember("dealt", state, known := {"sources": sources.model_dump(), "note": note})
    if known["note"]:
        notify(known["note"])
    return Sources.model_validate(known["sources"])


def deal(dataset: Dataset, settings: Settings, blobs: Blobs) -> tuple[Sources, str]:
    """With a word on any pictures that were left out."""
    listing = dataset.listing
    sample = sorted(shuffled(digest(settings.seed, listing.labels), len(listing.ids))[: settings.images])
    pixels = dataset.pixels(sample)
    kept, note = without_copies(dataset, sample, pixels)
    if len(kept) < len(sample):
        sample, pixels = [sample[position] for position in kept], pixels[kept]
    # Labels alone could be guessed (a set sorted by class), and then the shuffle replayed; pixels in order can't.
    secret = digest(settings.seed, [listing.labels[row] for row in sample], hashlib.sha256(pixels.data).hexdigest())
    order = shuffled(digest(secret, "order"), len(sample))
    rows = [sample[position] for position in order]

    def target(source: int, row: int) -> int:
        if (given := listing.targets[row]) is not None:
            return given
        offset = 1 + draw(f"{secret}:target", source) % (dataset.classes - 1)
        return dataset.first_label + (listing.labels[row] - dataset.first_label + offset) % dataset.classes

    epsilons = [settings.epsilons[source % len(settings.epsilons)] for source in range(len(rows))]
    batches = []
    for epsilon in sorted(set(epsilons)):
        group = [source for source, dealt in enumerate(epsilons) if dealt == epsilon]
        for start in range(0, len(group), settings.batch_size):
            members = group[start : start + settings.batch_size]
            pack = write_pack(blobs, ((source, images.encode(pixels[order[source]])) for source in members))
            batches.append(Batch(epsilon=epsilon, sources=members, pack=pack))

    sources = Sources(
        dataset=dataset.name,
        classes=dataset.classes,
        first_label=dataset.first_label,
        class_names=dataset.class_names,
        shape=(pixels.shape[1], pixels.shape[2], pixels.shape[3]),
        secret=secret,
        ids=[listing.ids[row] for row in rows],
        labels=[listing.labels[row] for row in rows],
        targets=[target(source, row) for source, row in enumerate(rows)],
        epsilons=epsilons,
        batches=batches,
        parts=[
            (start, min(start + DEFENSE_RUN_IMAGES, len(rows))) for start in range(0, len(rows), DEFENSE_RUN_IMAGES)
        ],
    )
    return sources, note


def file_states(dataset: Path) -> list[tuple[str, str]]:
    return [(str(file), signature(file.stat())) for file in _files(dataset, depth=2)]


def _files(path: Path, depth: int) -> list[Path]:
    if path.is_dir() and depth:
        children = sorted(child for child in path.iterdir() if not is_clutter(child.name))
        return [file for child in children for file in _files(child, depth - 1)]
    return [path] if path.is_file() else []
