"""Datasets in .npz files."""

import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import ArenaError
from ..images import MAX_PIXELS, Pixels
from ..settings import format_size
from .dataset import MAX_IMAGES, Listing

ARRAYS = ("images", "labels", "targets")


def list_npz(path: Path) -> Listing:
    if not zipfile.is_zipfile(path):
        raise ArenaError(f"{path} is not a dataset: expected a folder or an .npz file")
    try:
        with np.load(path, allow_pickle=False) as file:
            size = sum(member.file_size for member in file.zip.infolist())
            if size > (memory := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")):
                raise ArenaError(f"{path} unpacks to {format_size(size)}, but the memory here is {format_size(memory)}")
            names = file.files
            arrays = {name.lower(): np.asarray(file[name]) for name in names if name.lower() in ARRAYS}
    except (ArenaError, MemoryError):
        raise
    except Exception as error:  # a damaged file can make the readers raise nearly anything
        raise ArenaError(f"{path}: {error}") from error
    if not {"images", "labels"} <= arrays.keys():
        raise ArenaError(f"{path} needs the arrays `images` and `labels`, but has {', '.join(names) or 'none'}")

    pixels = as_pixels(path, arrays["images"])
    if (count := len(pixels)) > MAX_IMAGES:
        raise ArenaError(f"{path} has more than {MAX_IMAGES:,} images")
    if (area := pixels.shape[1] * pixels.shape[2]) > MAX_PIXELS:
        raise ArenaError(f"{path}: images of {area:,} pixels are over the limit of {MAX_PIXELS:,}")
    return Listing(
        ids=[f"{row:0{len(str(count - 1))}d}" for row in range(count)],
        labels=_numbers(path, "labels", arrays["labels"], count),
        targets=[*_numbers(path, "targets", arrays["targets"], count)] if "targets" in arrays else [None] * count,
        read=pixels.__getitem__,
    )


def as_pixels(path: Path, images: NDArray[Any]) -> Pixels:
    if images.ndim == 3:
        images = images[..., None]
    elif images.ndim == 4 and images.shape[3] not in (1, 3) and images.shape[1] in (1, 3):
        images = images.transpose(0, 2, 3, 1)
    if images.ndim != 4 or images.shape[3] not in (1, 3) or not images.size or images.dtype.kind not in "uif":
        raise ArenaError(f"{path}: `images` must be N grey or RGB pictures, not {images.dtype} {list(images.shape)}")
    if images.dtype == np.uint8:
        return images
    low, high = images.min(), images.max()
    if images.dtype.kind == "f" and low >= 0 and high <= 1:
        images = (images * 255).round()
    elif not (low >= 0 and high <= 255 and (images % 1 == 0).all()):
        raise ArenaError(f"{path}: pixels must be whole numbers to 255 or floats in [0, 1], not {low:g} to {high:g}")
    return images.astype(np.uint8)


def _numbers(path: Path, name: str, values: NDArray[Any], count: int) -> list[int]:
    if values.shape not in ((count,), (count, 1)):
        raise ArenaError(f"{path}: `{name}` must hold one number for each of {count} images, not {list(values.shape)}")
    if values.dtype.kind not in "uif" or not (np.isfinite(values).all() and (values % 1 == 0).all()):
        raise ArenaError(f"{path}: `{name}` must hold whole numbers")
    return [int(value) for value in values.ravel()]
