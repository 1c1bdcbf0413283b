"""A pool of images that may be far larger than memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Rows = NDArray[np.int64]

CHUNK_BYTES = 2**24


@dataclass(frozen=True)
class Pool:
    count: int
    read: Callable[[Rows], Pixels]  # rising rows -> NHWC
    identity: str = ""  # changes when the images do. Without one, a scan that was stopped starts again.

    @classmethod
    def of(cls, images: Pixels) -> "Pool":
        """An array, or a memory map of one."""
        return cls(len(images), images.__getitem__)

    def chunks(self, rows: Rows | range) -> Iterator[tuple[Rows, Pixels]]:
        size = max(1, CHUNK_BYTES // self.read(np.zeros(1, np.int64)).size)
        for start in range(0, len(rows), size):
            part = np.asarray(rows[start : start + size])
            yield part, self.read(part)

    def gather(self, rows: Rows) -> Pixels:
        gathered = np.empty((len(rows), *self.read(np.zeros(1, np.int64)).shape[1:]), np.uint8)
        for part, pixels in self.chunks(rows):
            gathered[np.searchsorted(rows, part)] = pixels
        return gathered
