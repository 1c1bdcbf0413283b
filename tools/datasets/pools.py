"""Unlabelled and pseudo-labelled images, in the forms that people have them."""

import json
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...defenses.self_training.pool import Pool, Rows
from ...harness.arena.settings import Settings
from ...harness.common import images
from ...harness.common.errors import ArenaError
from ...harness.common.files import signature
from ...harness.common.hashing import digest
from ...harness.common.images import Pixels
from ...harness.datasets import locate
from ...harness.datasets.arrays import as_pixels
from ...harness.datasets.picture_files import PictureFiles, check_formats, survey
from ...harness.datasets.pictures import Pictures
from ...harness.datasets.problems import Problems
from .arrays import Arrays, load_arrays, say
from .pickles import read_pickled_arrays

PICKLES = (".pickle", ".pkl")
TINY_RECORD = (3, 32, 32)  # channel, column, row


def load_extra(name: str, like: Arrays) -> tuple[Pixels, NDArray[np.int64]]:
    """Pseudo-labelled images: the published pickle, or any dataset. Named classes are found in `like` by name."""
    path = Path(name)
    if path.suffix.lower() in PICKLES:
        pixels, labels = read_pickled_arrays(path, "data", "extrapolated_targets")
        return as_pixels(path, pixels), labels.ravel()
    side = like.pixels.shape[1] if path.is_dir() and like.pixels.shape[1] == like.pixels.shape[2] else None
    extra = load_arrays(Settings(dataset=name, image_size=side), "train", like=like)
    return extra.pixels, extra.labels


def open_pool(name: str, shape: tuple[int, ...], scratch: Path) -> Pool:
    """Only a pickle has to fit in memory. Pictures in a folder are scaled and cropped to `shape`."""
    path = locate(Settings(dataset=name), Path.cwd(), "train")
    if path.is_dir():
        return _folder(path, shape)
    if not path.is_file():
        raise ArenaError(f"the pool {path} is missing")
    array = _mapped(path, scratch)
    if not array.size:
        raise ArenaError(f"{path} holds no images")
    return Pool(len(array), lambda rows: as_pixels(path, array[rows]), signature(path.stat()))


def read_rows(path: Path) -> Rows:
    """Row numbers: a .npy array, a JSON list, or text with one to a line. Tiny Images' keyword JSON works too."""
    try:
        if path.suffix.lower() == ".npy":
            return np.asarray(np.load(path).astype(np.int64, casting="same_kind").ravel())
        text = path.read_text("utf-8-sig")
        if text.lstrip().startswith("{"):
            return np.array([item["tinyimage_index"] for items in json.loads(text).values() for item in items])
        text = re.sub(r"\A\s*[A-Za-z#].*", "", text)  # a title row
        return np.array([int(word) for word in re.findall(r"[^\s,;\[\]\"]+", text)], np.int64)
    except (ValueError, TypeError, KeyError, OverflowError, EOFError) as error:
        raise ArenaError(f"{path} is not a list of row numbers: {error}") from error


def draw_negatives(count: int, listed: Rows, most: int, *, are_listed: bool) -> Rows:
    """A seeded sample of the listed rows, or of all the others."""
    listed, generator = np.unique(listed), np.random.default_rng(13)
    if len(listed) and not (listed[0] >= 0 and listed[-1] < count):
        raise ArenaError(f"the pool has rows 0 to {count - 1}, but the list runs from {listed[0]} to {listed[-1]}")
    available = len(listed) if are_listed else count - len(listed)
    drawn = generator.choice(available, min(most, available), replace=False)
    return listed[drawn] if are_listed else drawn + np.searchsorted(listed - np.arange(len(listed)), drawn, "right")


def _mapped(path: Path, scratch: Path) -> NDArray[Any]:
    suffix = path.suffix.lower()
    try:
        if suffix in PICKLES:
            return read_pickled_arrays(path, "data")[0]
        if suffix == ".bin":
            if path.stat().st_size % np.prod(TINY_RECORD):
                raise ArenaError(f"{path} is not made of Tiny Images' records of 3,072 bytes; is it cut short?")
            return np.memmap(path, np.uint8, "r").reshape(-1, *TINY_RECORD).transpose(0, 3, 2, 1)
        if suffix == ".npz":  # a member of a zip can't be mapped
            with zipfile.ZipFile(path) as archive:
                path = Path(archive.extract("images.npy", scratch))
        return np.asarray(np.load(path, mmap_mode="r"))
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
        raise ArenaError(
            f"{path} is not a pool (a folder, .npy, .npz with `images`, .bin or .pickle): {error}"
        ) from error


def _folder(folder: Path, shape: tuple[int, ...]) -> Pool:
    found = survey(folder, problems := Problems(folder))
    check_formats(names := sorted(found.pictures), problems)
    problems.check()
    if not names:
        raise ArenaError(f"{folder} holds no images")
    say([f"{folder}: {note}" for note in found.notes + found.note_on_others()])
    pictures, said = Pictures(str(folder), names, PictureFiles(folder, names), (shape[0], shape[1])), set[str]()

    def read(rows: Rows) -> Pixels:
        pixels = np.stack([images.with_channels(picture, shape[2]) for picture in pictures.each(rows.tolist())])
        say([f"{folder}: {note}" for note in pictures.notes if note not in said])
        said.update(pictures.notes)
        return pixels

    return Pool(len(names), read, digest([(name, signature((folder / name).stat())) for name in names]))
