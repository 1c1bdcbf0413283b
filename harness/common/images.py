"""Pictures as 8-bit HWC arrays, grey or RGB."""

import hashlib
import io
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

Pixels = NDArray[np.uint8]

MAX_PIXELS = 4096 * 4096
# An allow-list keeps entrants' bytes away from Pillow's rarer decoders, some of which start other programs.
FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "GIF", "PPM")


class BadImage(Exception):
    pass


def decode(file: Path | BinaryIO, max_pixels: int = MAX_PIXELS) -> Pixels:
    """The raw pixels: colour profiles, orientation tags and alpha are ignored."""
    try:
        with Image.open(file, formats=FORMATS) as image:
            if image.width * image.height > max_pixels:
                raise BadImage(f"{image.width} x {image.height} is over the limit of {max_pixels:,} pixels")
            if image.mode.startswith("I"):  # Pillow would clip 16-bit grey rather than scale it
                return _pixels(Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8)))
            return pixels_of(image)
    except UnidentifiedImageError as error:
        raise BadImage(f"not an image in one of these formats: {', '.join(FORMATS)}") from error
    except MemoryError:
        raise
    except Exception as error:  # a damaged file can make a decoder raise nearly anything
        raise BadImage(str(error)) from error


def encode(pixels: Pixels) -> bytes:
    """A PNG without metadata. It is not compressed: perturbed pixels barely shrink, and each file is read often."""
    buffer = io.BytesIO()
    _image(pixels).save(buffer, "PNG", compress_level=0)
    return buffer.getvalue()


def fingerprint(pixels: Pixels) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(pixels).data).digest()


def with_channels(pixels: Pixels, channels: int) -> Pixels:
    return pixels if pixels.shape[2] == channels else _pixels(_image(pixels).convert("L" if channels == 1 else "RGB"))


def resized(pixels: Pixels, height: int, width: int) -> Pixels:
    return _pixels(_image(pixels).resize((width, height), Image.Resampling.BICUBIC))


def pixels_of(image: Image.Image, size: tuple[int, int] | None = None) -> Pixels:
    """With a height and width, it is scaled to cover them and cropped to its centre."""
    if image.mode not in ("L", "RGB"):
        image = image.convert("L" if image.mode in ("1", "LA") else "RGB")
    return _pixels(ImageOps.fit(image, size[::-1], Image.Resampling.BICUBIC) if size else image)


def fitted(pixels: Pixels, size: tuple[int, int] | None) -> Pixels:
    return pixels if size in (None, pixels.shape[:2]) else pixels_of(_image(pixels), size)


def _image(pixels: Pixels) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _pixels(image: Image.Image) -> Pixels:
    return np.atleast_3d(np.asarray(image))
