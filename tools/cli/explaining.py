"""Passing the library's refusals on to the user."""

from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from ...harness.arena.settings_file import describe_problem
from ...harness.common.errors import ArenaError


@contextmanager
def explained() -> Iterator[None]:
    """The library refuses bad input with a ValueError that is written for the user."""
    try:
        yield
    except ValidationError as error:
        raise ArenaError("; ".join(map(describe_problem, error.errors()))) from error
    except ValueError as error:
        raise ArenaError(str(error)) from error
