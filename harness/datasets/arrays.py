"""Datasets in .npz files."""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.errors import ArenaError
from ..common.images import MAX_PIXELS, Pixels
from .dataset import MAX_IMAGES, Listing
from .label_tables import MAX_BYTES
from .picture_files import storable
from .problems import Kind, Problems
from .zipped_arrays import ZippedArray, explaining

ARRAYS = ("images", "labels", "targets", "class_names", "first_label")

NOT_WHOLE = Kind("value", "where a whole number belongs", "Correct them, or take those images out.")


def list_npz(path: Path) -> Listing:
    if not zipfile.is_zipfile(path):
        raise ArenaError(f"{path} is not a dataset: expected a folder or an .npz file")
    with explaining(path), zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
    arrays = {name.lower(): ZippedArray(path, member) for name, member in members.items() if name.lower() in ARRAYS}
    if not {"images", "labels"} <= arrays.keys():
        raise ArenaError(f"{path} needs the arrays `images` and `labels`, but has {', '.join(members) or 'none'}")

    images = arrays["images"]
    count, height, width, _ = _layout(path, images.shape, images.dtype)
    if count > MAX_IMAGES:
        raise ArenaError(f"{path} has more than {MAX_IMAGES:,} images")
    if height * width > MAX_PIXELS:
        raise ArenaError(f"{path}: images of {height * width:,} pixels are over the limit of {MAX_PIXELS:,}")
    is_unit = images.dtype != np.uint8 and _is_unit(path, images.blocks())

    def read(rows: Sequence[int], size: object, notes: list[str]) -> Iterator[NDArray[Any]]:
        for picture in images.rows(rows):
            yield _channels_last(picture[None])[0].astype(np.float32 if is_unit else np.uint8, copy=False)

    numbers = {name: _numbers(path, name, arrays[name], count) for name in ("labels", "targets") if name in arrays}
    names, notes = _class_names(arrays["class_names"]) if "class_names" in arrays else (None, [])
    digits = len(str(count - 1))
    return Listing(
        ids=[str(row).zfill(digits) for row in range(count)],
        labels=numbers["labels"],
        targets=[*numbers["targets"]] if "targets" in numbers else [None] * count,
        read=read,
        class_names=names,
        first_label=_first_label(arrays["first_label"]) if "first_label" in arrays else None,
        notes=notes,
    )


def as_pixels(path: Path, images: NDArray[Any]) -> Pixels:
    _layout(path, images.shape, images.dtype)
    if images.dtype != np.uint8 and _is_unit(path, [images]):
        images = np.rint(images * 255)
    return _channels_last(images).astype(np.uint8, copy=False)


def _layout(path: Path, shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, ...]:
    if dtype.hasobject:
        raise ArenaError(f"{path}: `images` holds pickled objects; save one array of pictures of one size")
    layout = _channels_last(np.broadcast_to(np.uint8(0), shape)).shape
    if len(layout) != 4 or layout[3] not in (1, 3) or not all(layout) or dtype.kind not in "uif":
        raise ArenaError(f"{path}: `images` must be N grey or RGB pictures, not {dtype} {list(shape)}")
    return layout


def _channels_last(images: NDArray[Any]) -> NDArray[Any]:
    if images.ndim == 4 and images.shape[3] not in (1, 3) and images.shape[1] in (1, 3):
        return images.transpose(0, 2, 3, 1)
    return images[..., None] if images.ndim == 3 else images


def _is_unit(path: Path, blocks: Iterable[NDArray[Any]]) -> bool:
    """Whether these are floats in [0, 1], rather than levels. A dark picture alone could be either."""
    low, high, is_float, are_whole = np.inf, -np.inf, False, True
    for block in blocks:
        low, high, is_float = np.minimum(low, block.min()), np.maximum(high, block.max()), block.dtype.kind == "f"
        are_whole = are_whole and (not is_float or bool((np.rint(block) == block).all()))
    if is_float and low >= 0 and high <= 1:
        return True
    if not (low >= 0 and high <= 255 and are_whole):
        raise ArenaError(
            f"{path}: pixels must be whole numbers to 255 or floats in [0, 1], not {low:g} to {high:g}. "
            "Undo any normalisation, and divide by the value of white."
        )
    return False


def _numbers(path: Path, name: str, array: ZippedArray, count: int) -> list[int]:
    if array.shape not in ((count,), (count, 1)):
        raise ArenaError(f"{path}: `{name}` must hold one number for each of {count} images, not {list(array.shape)}")
    if array.dtype.kind not in "uif":
        raise ArenaError(f"{path}: `{name}` must hold whole numbers, not {array.dtype}; names go in `class_names`")
    values, problems = array.whole().ravel(), Problems(path)
    bad = np.flatnonzero(~np.isfinite(values) | (np.rint(values) != values))
    problems.add(NOT_WHOLE, *(f"{name}[{row}] is {values[row]}" for row in bad))
    problems.check()
    return list(map(int, values.tolist()))


def _class_names(array: ZippedArray) -> tuple[list[str] | None, list[str]]:
    if array.dtype.hasobject:
        return None, ["left out `class_names`, as it is pickled. Save it as np.array(names, dtype=str)."]
    if len(array.shape) != 1 or array.dtype.kind not in "US" or not 0 < array.bytes <= MAX_BYTES:
        raise ArenaError(f"{array.path}: `class_names` must be a list of texts, not {array.dtype} {list(array.shape)}")
    with explaining(array.path):
        names = array.whole().tolist()
        return [name.decode() if isinstance(name, bytes) else storable(name) for name in names], []


def _first_label(array: ZippedArray) -> int:
    if array.shape not in ((), (1,)) or array.dtype.kind not in "ui" or abs(first := array.whole().item()) >= 2**31:
        raise ArenaError(f"{array.path}: `first_label` must be one whole number")
    return int(first)
