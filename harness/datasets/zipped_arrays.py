"""An array inside an .npz file, read a little at a time."""

import math
import struct
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from ..common.errors import ArenaError

BLOCK_BYTES = 2**21
MOST_CHECKED_BYTES = 2**30  # a zip's checksum takes a reading of the whole array, for however small a sample


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    try:
        yield
    except ArenaError, MemoryError:
        raise
    except Exception as error:  # a damaged file can make the readers raise nearly anything
        raise ArenaError(f"{path}: {error}") from error


class ZippedArray:
    def __init__(self, path: Path, member: zipfile.ZipInfo) -> None:
        self.path, self._member = path, member
        with self._opened() as file:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            self.shape, self._is_fortran, self.dtype = read_header(file)
            self._start = file.tell()
        self.bytes = math.prod(self.shape) * self.dtype.itemsize
        if not self.dtype.hasobject and (min(self.shape, default=0) < 0 or self._start + self.bytes > member.file_size):
            raise ArenaError(f"{path}: {member.filename} is cut short")

    def whole(self) -> NDArray[Any]:
        with self._opened() as file:
            return npy.read_array(file, allow_pickle=False)

    def blocks(self) -> Iterator[NDArray[Any]]:
        """All of it in the file's order, as tables of rows, or of columns if it is in Fortran's order."""
        width = self.shape[0] if self._is_fortran else math.prod(self.shape[1:])
        step = width * self.dtype.itemsize * max(1, BLOCK_BYTES // (width * self.dtype.itemsize))
        with self._opened() as file:
            file.read(self._start)
            for done in range(0, self.bytes, step):
                yield np.frombuffer(file.read(min(step, self.bytes - done)), self.dtype).reshape(-1, width)

    def rows(self, rows: Sequence[int]) -> Iterator[NDArray[Any]]:
        """`rows` ascend."""
        is_stored = self._member.compress_type == zipfile.ZIP_STORED
        if self._is_fortran:
            gathered = np.concatenate([block[:, rows] for block in self.blocks()])
            yield from gathered.reshape(*self.shape[:0:-1], len(rows)).T
        elif is_stored and self.bytes > MOST_CHECKED_BYTES and 2 * len(rows) < self.shape[0]:
            yield from self._picked(rows)
        else:
            wanted, start = np.asarray(rows), 0
            for block in self.blocks():
                low, high = np.searchsorted(wanted, (start, start + len(block)))
                yield from block[wanted[low:high] - start].reshape(-1, *self.shape[1:])
                start += len(block)

    def _picked(self, rows: Sequence[int]) -> Iterator[NDArray[Any]]:
        size = self.bytes // self.shape[0]
        with explaining(self.path), self.path.open("rb") as file:
            file.seek(self._member.header_offset + 26)  # where a member's header has the lengths of its last two parts
            start = sum(struct.unpack("<HH", file.read(4))) + file.tell() + self._start
            for row in rows:
                file.seek(start + row * size)
                yield np.frombuffer(file.read(size), self.dtype).reshape(self.shape[1:])

    @contextmanager
    def _opened(self) -> Iterator[IO[bytes]]:
        with explaining(self.path), zipfile.ZipFile(self.path) as archive, archive.open(self._member) as file:
            yield file
