"""Pictures put by on disk, so that each is decoded once and none need stay in memory."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np

from ..common.images import Pixels, with_channels

IN_MEMORY_BYTES = 2**24


class Spool:
    """Gives them back by row: grey if all of them are, else RGB."""

    def __init__(self, file: IO[bytes], rows: Iterable[int], pictures: Iterable[Pixels]) -> None:
        self._file, self._places = file, {}
        self.shape = (0, 0, 0)
        for picture, row in zip(pictures, rows, strict=True):
            self._places[row] = file.tell(), picture.size
            file.write(picture.tobytes())
            self.shape = (picture.shape[0], picture.shape[1], max(self.shape[2], picture.shape[2]))

    def __getitem__(self, row: int) -> Pixels:
        start, size = self._places[row]
        self._file.seek(start)
        return with_channels(np.frombuffer(self._file.read(size), np.uint8).reshape(*self.shape[:2], -1), self.shape[2])


@contextmanager
def spooled(rows: Iterable[int], pictures: Iterable[Pixels], scratch: Path | None) -> Iterator[Spool]:
    with tempfile.SpooledTemporaryFile(IN_MEMORY_BYTES, dir=str(scratch) if scratch else None) as file:
        yield Spool(file, rows, pictures)
