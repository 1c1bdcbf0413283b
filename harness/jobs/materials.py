"""Noticing when files that we laid out for jobs have been touched, so that no entry is blamed for that."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import Damaged
from ..common.files import tree_state


@dataclass(frozen=True)
class Material:
    path: Path
    state: int
    folders: dict[str, int]  # with their times, which move when a file is added, removed or replaced

    @classmethod
    def as_it_is(cls, path: Path) -> Material:
        with _missing_as_damage():
            folders = {folder: _time(folder) for folder, _, _ in os.walk(path)}
            return cls(path, tree_state(path, _size_and_time), folders)

    def check(self) -> None:
        with _missing_as_damage():
            if tree_state(self.path, _size_and_time) != self.state:
                raise Damaged(f"{self.path} was changed during the round")

    def check_folders(self) -> None:
        """Enough to notice a clean-up, and much quicker."""
        with _missing_as_damage():
            if any(_time(folder) != time for folder, time in self.folders.items()):
                self.check()


@contextmanager
def _missing_as_damage() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError as error:
        raise Damaged(f"{error.filename} was removed during the round") from error


def _time(folder: str) -> int:
    return Path(folder).stat().st_mtime_ns


def _size_and_time(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns  # not ctime, which each new hard link to a stored file moves
