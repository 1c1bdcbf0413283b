"""What each format provides."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol


@dataclass(frozen=True)
class Variable:
    dtype: str
    shape: tuple[int, ...]


class Checkpoint(Protocol):
    path: Path  # the file, or the prefix of TensorFlow's several
    variables: dict[str, Variable]

    def __init__(self, path: Path) -> None: ...

    @staticmethod
    def files_at(path: Path) -> list[Path]:
        """Those of a checkpoint with this path. The one that makes it whole comes last."""
        ...

    def fingerprints(self) -> dict[str, bytes]:
        """A hash of each variable's bytes."""
        ...

    def write(self, renamed: dict[str, str], path: Path, replacing: list[Path]) -> None:
        """Write the variables that `renamed` keeps, for a place where the files `replacing` are now."""
        ...


class OneFile:
    @staticmethod
    def files_at(path: Path) -> list[Path]:
        return [path] if path.exists() else []
