"""Reading rows of a set one picture at a time, and checking that they go together."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from time import monotonic
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.errors import ArenaError
from ..common.files import some_of
from ..common.images import BadImage, Pixels, fitted
from .decoding import Size, TooLarge
from .problems import Kind, Problems, counted

# From ascending rows, the size to give them, and a list to add notes to. A picture is 8-bit, or floats in [0, 1].
Reader = Callable[[Sequence[int], Size | None, list[str]], Iterator[NDArray[Any] | BadImage]]

MAX_BYTES = 16 * 2**30
SEARCH_SECONDS = 20
FLOAT_ERROR = 1e-3  # in levels

UNREADABLE = Kind("picture", "that can't be read", "Replace them, or take them out, with their rows in any table.")
TOO_LARGE = Kind("picture", "too large to use unscaled", "Set `image_size` (--image-size) to scale and crop them all.")


@dataclass(frozen=True)
class Pictures:
    name: str
    ids: list[str]
    read: Reader
    size: Size | None
    notes: list[str] = field(default_factory=list)  # grows as pictures are read

    def each(self, rows: Sequence[int], *, exact: bool = False) -> Iterator[NDArray[Any]]:
        """`rows` ascend. With `exact`, floats that need no scaling stay floats. Problems are raised at the end."""
        problems, sizes, shifts = Problems(self.name), {}, []
        first_size = None
        for picture, row in zip(self.read(rows, self.size, self.notes), rows, strict=True):
            if isinstance(picture, BadImage):
                _add(problems, picture)
                continue
            if picture.dtype != np.uint8 and not (exact and self.size in (None, picture.shape[:2])):
                levels = picture * np.float32(255)
                picture = np.rint(levels).astype(np.uint8)
                shifts.append(np.abs(levels - picture).max())
            picture = fitted(picture, self.size)
            first_size = first_size or picture.shape[:2]
            self._check_total(len(rows) * picture.size)
            if picture.shape[:2] != first_size:
                sizes[row] = picture.shape[:2]
            elif not (problems or sizes):
                yield picture
        if problems:
            problems.check(self.search_others(rows, lambda row, picture: None, problems))
        if sizes and first_size:
            raise ArenaError(self._odd_sizes({row: sizes.get(row, first_size) for row in rows}))
        if rounded := sum(shift > FLOAT_ERROR for shift in shifts):
            self.notes.append(
                f"rounded the floats of {counted(rounded, 'image')} to 8 bits, which moved values by up to "
                f"{max(shifts):.2g} of a level. That can undo an adversarial change."
            )

    def stacked(self, rows: Sequence[int], *, exact: bool = False) -> NDArray[Any]:
        """Any rows as one NHWC array: grey if all of them are, else RGB."""
        order = np.argsort(rows, kind="stable")
        stack = None
        for picture, place in zip(self.each(np.asarray(rows)[order].tolist(), exact=exact), order, strict=True):
            if stack is None:
                stack = np.empty((len(rows), *picture.shape), picture.dtype)
            elif stack.shape[3] < picture.shape[2]:
                stack = stack.repeat(3, axis=3)
            stack[place] = picture
        return np.asarray(stack)

    def search_others(self, rows: Sequence[int], look: Callable[[int, Pixels], None], problems: Problems) -> str:
        """Mending a sample's problems draws another sample. So this looks at the rest, and says if time ran out."""
        others, deadline = np.setdiff1d(np.arange(len(self.ids)), rows).tolist(), monotonic() + SEARCH_SECONDS
        done = 0
        while done < len(others):
            block = others[done : 2 * done + 64]  # a reader may look at all its rows before it gives the first
            for picture, row in zip(self.read(block, self.size, []), block, strict=True):
                if monotonic() > deadline:
                    return f"There may be more in the {counted(len(others) - done, 'picture')} that were not read."
                done += 1
                if isinstance(picture, BadImage):
                    _add(problems, picture)
                else:
                    levels = picture if picture.dtype == np.uint8 else np.rint(picture * 255).astype(np.uint8)
                    look(row, fitted(levels, self.size))
        return ""

    def _check_total(self, values: int) -> None:
        if values > MAX_BYTES:
            raise ArenaError(f"{self.name}: over the limit of 16G of pixels; set `images` or `image_size` lower")

    def _odd_sizes(self, sizes: dict[int, Size]) -> str:
        usual, count = Counter(sizes.values()).most_common(1)[0]
        odd = [f"{self.ids[row]} is {size[1]} x {size[0]}" for row, size in sizes.items() if size != usual]
        return (
            f"{self.name}: images differ in size. Beside {count:,} of {usual[1]} x {usual[0]}, it has "
            f"{counted(len(odd), 'other')}: {some_of(odd, 10)}. {TOO_LARGE.remedy}"
        )


def _add(problems: Problems, error: BadImage) -> None:
    problems.add(TOO_LARGE if isinstance(error, TooLarge) else UNREADABLE, str(error))
