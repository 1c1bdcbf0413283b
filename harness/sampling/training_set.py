"""The labelled images that an organiser offers every entry to learn from."""

import io
import tempfile
import zipfile
from collections.abc import Callable

import numpy as np

from ..arena import Arena
from ..common import images
from ..common.errors import ArenaError
from ..datasets import Dataset, load_like, locate
from ..store import Blobs, Sources, Store
from ..store.packs import read_pack
from .remembering import Made, remembered
from .spool import spooled


def current_training_set(
    arena: Arena, store: Store, sources: Sources, notify: Callable[[str], None] = lambda message: None
) -> str | None:
    """The digest of the stored file. It lacks every picture of the round, whose label it would give away."""
    if arena.settings.training_set is None:
        return None
    settings = arena.settings.model_copy(update={"dataset": arena.settings.training_set})

    def make() -> Made:
        dataset = load_like(sources, settings, arena.root)
        return {"files": [_store(dataset, sources, store.blobs)], "notes": dataset.notes}

    about = sources.model_dump(include={"secret", "classes", "first_label", "class_names"})
    about |= {"image_size": settings.image_size, "has_titles": bool(settings.class_names)}
    made = remembered(store, "training set", about, [locate(settings, arena.root, "train")], make)
    for note in made["notes"]:
        notify(note)
    return str(made["files"][0])


def _store(dataset: Dataset, sources: Sources, blobs: Blobs) -> str:
    rows = range(len(dataset.listing.ids))
    with (
        spooled(rows, dataset.pictures.each(rows), blobs.scratch) as spool,
        tempfile.TemporaryFile(dir=blobs.scratch) as file,
    ):
        if spool.shape != sources.shape:
            raise ArenaError(f"training_set has images of shape {spool.shape}, but the dataset's are {sources.shape}")
        pngs = (png for batch in sources.batches for _, png in read_pack(blobs, batch.pack))
        in_round = {images.fingerprint(images.decode(io.BytesIO(png))) for png in pngs}
        kept = [row for row in rows if images.fingerprint(spool[row]) not in in_round]
        if not kept:
            raise ArenaError("training_set holds only images of the round itself, and would give their labels away")

        with zipfile.ZipFile(file, "w") as archive:  # np.savez would date its members, and so change the digest
            with archive.open(zipfile.ZipInfo("images.npy"), "w", force_zip64=True) as member:
                header = {"descr": "|u1", "fortran_order": False, "shape": (len(kept), *spool.shape)}
                np.lib.format.write_array_header_1_0(member, header)
                member.writelines(spool[row].tobytes() for row in kept)
            with archive.open(zipfile.ZipInfo("labels.npy"), "w", force_zip64=True) as member:
                np.save(member, np.array(dataset.listing.labels)[kept])
        file.seek(0)
        return blobs.put_stream(file)
