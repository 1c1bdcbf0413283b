"""One of a dataset's picture files, as a viewer shows it. Entrants' files never come here."""

import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFile, ImageOps, UnidentifiedImageError
from PIL.TiffImagePlugin import BITSPERSAMPLE, PLANAR_CONFIGURATION

from ..common import images
from ..common.images import BadImage, Pixels

Size = tuple[int, int]  # height, width

MAX_PIXELS_TO_SCALE = 170_000_000  # Pillow's own limit is a little higher
PHOTO_PIXELS = 4_000_000
FULL_DEPTH = 2**16 - 1
OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


class TooLarge(BadImage):
    """For a set without an `image_size`."""


@cache
def formats() -> tuple[str, ...]:
    with suppress(ImportError):  # an extra, since its wheels carry an encoder that is under the GPL
        import pillow_heif

        pillow_heif.register_heif_opener()
    Image.init()
    return tuple(name for name in (*images.FORMATS, "TIFF", "JPEG2000", "AVIF", "HEIF") if name in Image.OPEN)


@contextmanager
def opened(path: str) -> Iterator[ImageFile.ImageFile]:
    try:
        with open(path, "rb") as file, Image.open(file, formats=formats()) as image:  # noqa: PTH123
            if image.width * image.height > MAX_PIXELS_TO_SCALE:
                raise BadImage(f"{image.width} x {image.height} is over the limit of {MAX_PIXELS_TO_SCALE:,} pixels")
            tags = getattr(image, "tag_v2", {})
            has_planes = tags.get(PLANAR_CONFIGURATION) == 2 and image.mode[0] not in "IF"
            if has_planes and max(tags.get(BITSPERSAMPLE, [1])) > 8:
                raise BadImage("its 16-bit colours are stored as separate planes; save it with 8 bits")
            yield image
    except UnidentifiedImageError as error:
        raise BadImage(f"not an image in one of these formats: {', '.join(formats())}") from error
    except BadImage, MemoryError:
        raise
    except Exception as error:  # a damaged file can make a decoder raise nearly anything
        raise BadImage(str(error)) from error


def is_deep(image: ImageFile.ImageFile) -> bool:
    """Whether it has 16 bits a channel. Ask before it is loaded."""
    return image.mode.startswith("I") or (image.mode.startswith("RGB") and ";16" in _raw_mode(image))


def has_more_frames(image: Image.Image) -> bool:
    """A phone's further images are previews and maps of depth or gain."""
    return image.format != "MPO" and getattr(image, "is_animated", False)


def check_size(image: Image.Image, size: Size | None) -> None:
    if size is None and image.width * image.height > images.MAX_PIXELS:
        raise TooLarge(f"{image.width} x {image.height} is over the limit of {images.MAX_PIXELS:,} pixels")


def plain_pixels(image: ImageFile.ImageFile, size: Size | None) -> Pixels:
    """Of a picture that is not deep."""
    if size and image.width * image.height > PHOTO_PIXELS:
        image.draft(None, (2 * max(size),) * 2)  # a JPEG can be decoded at down to an eighth of its size
    _set_upright(image)
    if image.mode == "F":
        values = np.atleast_3d(np.asarray(image))
        if not (values.min() >= 0 and values.max() <= 1):
            raise BadImage(f"its floats run from {values.min():g} to {values.max():g}, not within 0 to 1")
        return images.fitted(np.rint(values * 255).astype(np.uint8), size)
    if image.mode in ("LA", "RGBA"):
        *colours, has_shape = (low != high for low, high in (band.getextrema() for band in image.split()))
        if has_shape and not any(colours):
            raise BadImage("the picture is in its alpha channel alone, which is ignored; put it on a background")
    return images.pixels_of(image, size)


def deep_values(image: ImageFile.ImageFile, path: str) -> NDArray[Any]:
    """Height, width and channels, from 0 to 65,535."""
    raw_mode = _raw_mode(image)
    _set_upright(image)
    if image.mode.startswith("I"):
        values = np.atleast_3d(np.asarray(image))
        if values.min() < 0 or values.max() > FULL_DEPTH:
            raise BadImage(f"its values run from {values.min()} to {values.max()}; save it with 8 bits")
        return values
    # Of colours, Pillow keeps the high byte. Told that the bytes are in the other order, it gives the low one.
    with opened(path) as again:
        is_grey = raw_mode == "LA;16B"  # which has no other order, but has the four bytes of an RGBA pixel
        other = "RGBA" if is_grey else raw_mode[:-1] + OTHER_BYTE[raw_mode[-1]]
        again.tile = [t._replace(args=(other, *t.args[1:]) if isinstance(t.args, tuple) else other) for t in again.tile]
        _set_upright(again)
        low = np.asarray(again)[..., slice(1, 2) if is_grey else slice(3)]
    return np.asarray(np.asarray(image)[..., :3].astype(np.uint16) << 8 | low)


def _raw_mode(image: ImageFile.ImageFile) -> str:
    if image.format not in ("PNG", "TIFF"):
        return ""
    arguments = image.tile[0].args
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _set_upright(image: Image.Image) -> None:
    image.load()
    with suppress(SyntaxError, ValueError, TypeError, AttributeError, struct.error):  # viewers ignore garbled tags too
        ImageOps.exif_transpose(image, in_place=True)
