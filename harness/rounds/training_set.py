"""The labelled images that an organiser offers every entry to learn from."""

import io
import tempfile
import zipfile

import numpy as np

from .. import images
from ..arena import Arena
from ..datasets import load_dataset, locate
from ..errors import ArenaError
from ..hashing import digest
from ..store import Sources, Store
from ..store.packs import read_pack
from .dealing import file_states

MOUNT = "/training_set.npz"


def current_training_set(arena: Arena, store: Store, sources: Sources) -> str | None:
    """The digest of the stored file. It lacks every picture of the round, whose label it would give away."""
    if arena.settings.training_set is None:
        return None
    numbering = {"classes": sources.classes, "first_label": sources.first_label, "class_names": sources.class_names}
    settings = arena.settings.model_copy(update={"dataset": arena.settings.training_set, **numbering})
    state = digest(sources.secret, numbering, settings.image_size, file_states(locate(settings, arena.root, "train")))
    known: str | None = store.recall("training set", state)
    if known and store.holds([known]):
        return known

    dataset = load_dataset(settings, arena.root, "train")
    pixels = dataset.pixels(range(len(dataset.listing.ids)))
    if pixels.shape[1:] != sources.shape:
        raise ArenaError(f"training_set has images of shape {pixels.shape[1:]}, but the dataset's are {sources.shape}")
    pngs = (png for batch in sources.batches for _, png in read_pack(store.blobs, batch.pack))
    in_round = {images.fingerprint(images.decode(io.BytesIO(png))) for png in pngs}
    keep = np.array([images.fingerprint(picture) not in in_round for picture in pixels])
    if not keep.any():
        raise ArenaError("training_set holds only images of the round itself, and would give their labels away")

    with tempfile.TemporaryFile(dir=store.blobs.scratch) as file:
        with zipfile.ZipFile(file, "w") as archive:  # np.savez would date its members, and so change the digest
            for name, array in (("images", pixels[keep]), ("labels", np.array(dataset.listing.labels)[keep])):
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.save(member, array)
        file.seek(0)
        stored = store.blobs.put_stream(file)
    store.remember("training set", state, stored)
    return stored
