"""Noticing when files that we laid out for jobs have been touched, so that no entry is blamed for that."""

import os
from dataclasses import dataclass
from pathlib import Path

from ..errors import Damaged
from ..files import tree_state


@dataclass(frozen=True)
class Material:
    path: Path
    state: int

    @classmethod
    def as_it_is(cls, path: Path) -> "Material":
        try:
            return cls(path, tree_state(path, _size_and_time))
        except FileNotFoundError as error:
            raise Damaged(f"{error.filename} was removed during the round") from error

    def check(self) -> None:
        if Material.as_it_is(self.path) != self:
            raise Damaged(f"{self.path} was changed during the round")


def _size_and_time(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns  # not ctime, which each new hard link to a stored file moves
