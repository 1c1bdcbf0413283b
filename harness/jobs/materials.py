"""Noticing when files that we laid out for jobs have been touched, so that no entry is blamed for that."""

import os
from contextlib import suppress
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
        try:
            folders = {folder: _time(folder) for folder, _, _ in os.walk(path)}
            return cls(path, tree_state(path, _size_and_time), folders)
        except FileNotFoundError as error:
            raise Damaged(f"{error.filename} was removed during the round") from error

    def check(self) -> None:
        if Material.as_it_is(self.path) != self:
            raise Damaged(f"{self.path} was changed during the round")

    def check_folders(self) -> None:
        """Enough to notice a clean-up, and much quicker."""
        with suppress(FileNotFoundError):
            if all(_time(folder) == time for folder, time in self.folders.items()):
                return
        self.check()


def _time(folder: str) -> int:
    return Path(folder).stat().st_mtime_ns


def _size_and_time(status: os.stat_result) -> tuple[int, int]:
    return status.st_size, status.st_mtime_ns  # not ctime, which each new hard link to a stored file moves
