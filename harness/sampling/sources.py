"""From a dataset to the sources of a round: sample, shuffle, draw targets, deal epsilons, cut batches."""

import hashlib
from collections.abc import Callable

from ..arena import Arena
from ..arena.settings import Settings
from ..common import images
from ..common.hashing import digest, draw, shuffled
from ..datasets import Dataset, load_dataset, locate
from ..datasets.copies import without_copies
from ..datasets.public import is_public
from ..store import Blobs, SourceBatch, Sources, Store
from ..store.packs import write_pack
from .remembering import Made, remembered
from .spool import Spool, spooled

DEFENSE_RUN_IMAGES = 1000
ABOUT_SOURCES = {"images", "image_size", "classes", "first_label", "epsilons", "batch_size", "seed"}


def current_sources(arena: Arena, store: Store, notify: Callable[[str], None] = lambda message: None) -> Sources:
    """The dataset is read only if one of its files or settings has changed."""
    settings = arena.settings

    def make() -> Made:
        sources, notes = deal(load_dataset(settings, arena.root), settings, store.blobs)
        return {"sources": sources.model_dump(), "files": [batch.pack for batch in sources.batches], "notes": notes}

    paths, names = [locate(settings, arena.root)], settings.class_names
    paths += [arena.root / names] if isinstance(names, str) else []
    about = settings.model_dump(include=ABOUT_SOURCES)
    about |= {"names": isinstance(names, str) or names, "public": is_public(settings.dataset, arena.root)}
    made = remembered(store, "dealt", about, paths, make)
    for note in made["notes"]:
        notify(note)
    return Sources.model_validate(made["sources"])


def deal(dataset: Dataset, settings: Settings, blobs: Blobs) -> tuple[Sources, list[str]]:
    """With notes on what was left out or assumed."""
    listing = dataset.listing
    sample = sorted(shuffled(digest(settings.seed, listing.labels), len(listing.ids), settings.images))
    with spooled(sample, dataset.pictures.each(sample), blobs.scratch) as spool:
        sample, notes = without_copies(dataset, sample, (spool[row] for row in sample))
        return _deal(dataset, sample, spool, settings, blobs), dataset.notes + notes


def _deal(dataset: Dataset, sample: list[int], spool: Spool, settings: Settings, blobs: Blobs) -> Sources:
    listing, pixels = dataset.listing, hashlib.sha256()
    for row in sample:
        pixels.update(spool[row].tobytes())
    # Labels alone could be guessed (a set sorted by class), and then the shuffle replayed; pixels in order can't.
    secret = digest(settings.seed, [listing.labels[row] for row in sample], pixels.hexdigest())
    rows = [sample[position] for position in shuffled(digest(secret, "order"), len(sample))]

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
            pack = write_pack(blobs, ((source, images.encode(spool[rows[source]])) for source in members))
            batches.append(SourceBatch(epsilon=epsilon, sources=members, pack=pack))

    return Sources(
        dataset=dataset.name,
        classes=dataset.classes,
        first_label=dataset.first_label,
        class_names=dataset.class_names,
        shape=spool.shape,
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
