"""Holding an attack's image to its budget."""

import io
from dataclasses import dataclass

from ..common import images
from ..game.threats import Threat

MIN_PIXEL_ALLOWANCE = 1024 * 1024


@dataclass(frozen=True)
class Accepted:
    png: bytes
    distance: float  # before clipping
    clipped: bool
    resized: bool


def read_output(output: bytes, source: images.Pixels) -> images.Pixels:
    """With the source's channels, at whatever size it has."""
    height, width, channels = source.shape
    given = images.decode(io.BytesIO(output), max_pixels=max(MIN_PIXEL_ALLOWANCE, 16 * height * width))
    return images.with_channels(given, channels)


def accept(output: bytes, source_png: bytes, threat: Threat, epsilon: float) -> Accepted:
    """The image that defenses will see, in bytes that we wrote. Raises BadImage if there is none to be had."""
    source = images.decode(io.BytesIO(source_png))
    height, width, _ = source.shape
    given = read_output(output, source)
    resized = given.shape != source.shape
    if resized:
        given = images.resized(given, height, width)
    distance = threat.distance(given, source)
    within = threat.into_budget(given, source, epsilon) if distance > epsilon else given
    return Accepted(images.encode(within), distance, distance > epsilon, resized)
