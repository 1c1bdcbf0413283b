"""Which back end runs the entries. There is none that runs them bare."""

from collections.abc import Iterable
from pathlib import Path

from ..errors import ArenaError
from .bubblewrap import Bubblewrap
from .job import Sandbox


def open_sandbox(name: str, secrets: Iterable[Path]) -> Sandbox:
    """`secrets` stay out of sight even where they lie inside a folder that jobs need."""
    if name == "docker":
        raise ArenaError('this version has no Docker back end; set sandbox = "auto" to use bubblewrap')
    return Bubblewrap(secrets)
