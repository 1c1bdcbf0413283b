"""Models and tensors for the commands that call the library."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from ..harness.errors import ArenaError
from ..harness.images import Pixels


def as_images(pixels: Pixels) -> Tensor:
    return torch.tensor(pixels).permute(0, 3, 1, 2).contiguous() / 255


@contextmanager
def explained() -> Iterator[None]:
    """The library refuses bad input with a ValueError that is written for the user."""
    try:
        yield
    except ValueError as error:
        raise ArenaError(str(error)) from error
