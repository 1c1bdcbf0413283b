"""Which files in a folder are pictures, and reading them as one set."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common import images
from ..common.images import BadImage, Pixels
from . import decoding
from .decoding import FULL_DEPTH, Size
from .problems import Kind, Problems, remark
from .walking import walk

SUFFIX = re.compile(r"\.(a?png|jp(e|eg?|g|2)|jfif?|bmp|webp|gif|p[bgnp]m|tiff?|avif|hei[cf]|hif)$", re.I)
HEIF = re.compile(r"\.(hei[cf]|hif)$", re.I)
# A camera's raw file can pass for a TIFF, and would then give its thumbnail.
FOREIGN = re.compile(r"\.(dng|cr[23]|nef|arw|orf|raf|rw2|pef|srw|jxl|psd|svg|dcm|exr|tga)$", re.I)
TEXT = re.compile(r"(\.(txt|md|rst|[ct]sv|jsonl?|xml|ya?ml|toml|html|py|ipynb|sh)|(^|/)(readme|licen[cs]e))$", re.I)
DEPTHS = [2**bits - 1 for bits in (10, 12, 14, 16)]
PROBED = 64

BROKEN = Kind("link", "to nothing", "Restore what they point to, or delete them.")
NEEDS_HEIF = Kind("picture", "in the HEIC format", "To read them, run: pip install pillow-heif")
NEEDS_EXPORT = Kind("picture", "in a format that is not read", "Export them as PNG or JPEG, and move these away.")


@dataclass(frozen=True)
class Survey:
    """Paths from the folder, sorted."""

    pictures: list[str]
    others: list[str]
    folders: list[str]
    notes: list[str]

    def note_on_others(self) -> list[str]:
        return remark([name for name in self.others if not TEXT.search(name)], "file", "left out {} with no picture")


def survey(folder: Path, problems: Problems) -> Survey:
    tree = walk(folder)
    pictures: list[str] = []
    others: list[str] = []
    for name in tree.files:
        is_picture = SUFFIX.search(name) or FOREIGN.search(name) or _holds_picture(f"{folder}/{name}")
        (pictures if is_picture else others).append(name)
    problems.add(BROKEN, *(name for name in tree.broken if not TEXT.search(name)))
    hidden = [name for name in tree.hidden if _hides_picture(folder / name)]
    return Survey(pictures, others, tree.folders, remark(hidden, "hidden name", "left out the pictures under {}"))


def check_formats(names: list[str], problems: Problems) -> None:
    problems.add(NEEDS_EXPORT, *filter(FOREIGN.search, names))
    if "HEIF" not in decoding.formats():
        problems.add(NEEDS_HEIF, *filter(HEIF.search, names))


def ids_of(names: list[str]) -> list[str]:
    bare = [SUFFIX.sub("", name) for name in names]
    return list(map(storable, bare if len(set(bare)) == len(bare) else names))


def storable(name: str) -> str:
    """A file's name need not be text."""
    return name.encode(errors="backslashreplace").decode()


class PictureFiles:
    """Reads rows of a list of files.

    A 16-bit file doesn't say how many bits its camera used. One depth serves the whole set, so that a dark picture
    stays darker than a bright one: the least that holds the rows asked for, and some from all over the set.
    """

    def __init__(self, folder: Path, names: list[str]) -> None:
        self._folder, self._names = folder, names
        self._brightest = 0

    def __call__(self, rows: Sequence[int], size: Size | None, notes: list[str]) -> Iterator[Pixels | BadImage]:
        depth, framed, dark = 0, [], []
        for row in rows:
            name = self._names[row]
            try:
                with decoding.opened(path := f"{self._folder}/{name}") as image:
                    decoding.check_size(image, size)
                    framed += [name] if decoding.has_more_frames(image) else []
                    if decoding.is_deep(image):
                        depth = depth or self._depth(rows)
                        picture = _in_8_bits(decoding.deep_values(image, path), depth, is_grey=image.mode[0] == "I")
                        dark += [name] if 0 < picture.max() <= 16 else []
                        picture = images.fitted(picture, size)
                    else:
                        picture = decoding.plain_pixels(image, size)
            except BadImage as error:
                yield type(error)(f"{name}: {error}")
            else:
                yield picture
        if 0 < depth < FULL_DEPTH:
            notes.append(f"read the 16-bit files as {depth.bit_length()}-bit data, as no value is above {depth:,}.")
        notes += remark(dark, "16-bit picture", "beside brighter ones, {} came out nearly black")
        notes += remark(framed, "file", "read only the first page or frame of {}")

    def _depth(self, rows: Sequence[int]) -> int:
        for row in sorted({*rows, *range(0, len(self._names), max(1, len(self._names) // PROBED))}):
            if self._brightest > DEPTHS[-2]:
                break
            with suppress(BadImage), decoding.opened(path := f"{self._folder}/{self._names[row]}") as image:
                if decoding.is_deep(image):
                    self._brightest = max(self._brightest, int(decoding.deep_values(image, path).max()))
        if self._brightest <= 255:  # as likely a mask, or a slip in saving
            return FULL_DEPTH
        return next(depth for depth in DEPTHS if self._brightest <= depth)


def _in_8_bits(values: NDArray[Any], depth: int, *, is_grey: bool) -> Pixels:
    if depth < FULL_DEPTH:
        return np.asarray(np.rint(values * np.float32(255 / depth)).astype(np.uint8))
    if 0 < (brightest := values.max()) <= 255:
        raise BadImage(f"it has 16 bits but no value above {brightest}, and would come out black; save it with 8 bits")
    return np.asarray((np.rint(values / np.float32(257)) if is_grey else values >> 8).astype(np.uint8))  # as Pillow


def _holds_picture(path: str) -> bool:
    """Downloads often lack a suffix, or have that of the page that served them."""
    with suppress(BadImage):
        if not TEXT.search(path):
            with decoding.opened(path):
                return True
    return False


def _hides_picture(path: Path) -> bool:
    names = (name for _, _, files in os.walk(path) for name in files) if path.is_dir() else [path.name]
    return any(SUFFIX.search(name.removesuffix(".icloud")) for name in names)
