"""Holding an attack's image to its budget."""

import io
from dataclasses import dataclass

import numpy as np

from .. import images
from ..images import Pixels

MIN_PIXEL_ALLOWANCE = 1024 * 1024


@dataclass(frozen=True)
class Accepted:
    png: bytes
    distance: int  # L-inf, before clipping
    clipped: bool
    resized: bool


def clip(adversarial: Pixels, source: Pixels, epsilon: int) -> Pixels:
    wide = source.astype(np.int16)
    return np.clip(adversarial, wide - epsilon, wide + epsilon).astype(np.uint8)


def accept(output: bytes, source_png: bytes, epsilon: int) -> Accepted:
    """The image that defenses will see, in bytes that we wrote. Raises BadImage if there is none to be had."""
    source = images.decode(io.BytesIO(source_png))
    height, width, channels = source.shape
    given = images.decode(io.BytesIO(output), max_pixels=max(MIN_PIXEL_ALLOWANCE, 16 * height * width))
    given = images.with_channels(given, channels)
    resized = given.shape != source.shape
    if resized:
        given = images.resized(given, height, width)
    distance = int((np.maximum(given, source) - np.minimum(given, source)).max())
    within = clip(given, source, epsilon) if distance > epsilon else given
    return Accepted(images.encode(within), distance, distance > epsilon, resized)
