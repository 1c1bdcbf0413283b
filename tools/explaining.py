"""Passing the library's refusals on to the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..harness.errors import ArenaError


@contextmanager
def explained() -> Iterator[None]:
    """The library refuses bad input with a ValueError that is written for the user."""
    try:
        yield
    except ValueError as error:
        raise ArenaError(str(error)) from error
