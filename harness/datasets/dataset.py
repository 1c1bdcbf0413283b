"""What the readers produce, and the dataset that is made from it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..errors import ArenaError
from ..images import Pixels, fitted, with_channels

MAX_BYTES = 16 * 2**30
MAX_IMAGES = 5_000_000


@dataclass(frozen=True)
class Listing:
    """A dataset as it lies on disk. Pixels are read only when asked for, so that a sample of a large set is cheap."""

    ids: list[str]
    labels: list[int]
    targets: list[int | None]
    read: Callable[[int], Pixels]
    class_names: dict[int, str] | None = None
    usual_first_label: int = 0  # what this format counts from, for when the labels don't show it


@dataclass(frozen=True)
class Dataset:
    name: str
    listing: Listing
    classes: int
    first_label: int
    class_names: list[str] | None
    image_size: int | None
    is_public: bool

    def pixels(self, rows: Sequence[int]) -> Pixels:
        """These images as one NHWC array: grey if all of them are, else RGB."""
        pictures = list(self._same_sized(rows))
        channels = max(picture.shape[2] for picture in pictures)
        stacked = np.empty((len(rows), *pictures[0].shape[:2], channels), np.uint8)
        while pictures:  # freeing each picture as it is copied halves the peak memory
            picture = pictures.pop()
            stacked[len(pictures)] = with_channels(picture, channels)
        return stacked

    def _same_sized(self, rows: Sequence[int]) -> Iterator[Pixels]:
        size = None
        for row in rows:
            picture = self.listing.read(row)
            if self.image_size:
                picture = fitted(picture, self.image_size, self.image_size)
            size = size or picture.shape[:2]
            if picture.size * len(rows) > MAX_BYTES:
                raise ArenaError(f"{self.name}: over the limit of 16G of pixels; set `images` or `image_size` lower")
            if picture.shape[:2] != size:
                first, this = self.listing.ids[rows[0]], self.listing.ids[row]
                raise ArenaError(
                    f"{self.name}: images differ in size: {first} is {size[1]} x {size[0]} and {this} is "
                    f"{picture.shape[1]} x {picture.shape[0]}. Set `image_size` to scale and crop them all."
                )
            yield picture
