"""What the readers of both formats give, and the guard that both read through."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, Literal

from ...common.errors import InvalidEntry
from ..contents import MAX_FILES


@dataclass(frozen=True)
class Member:
    name: str
    type: Literal["file", "folder", "link", "hard link"]
    size: int
    target: str
    open: Callable[[], Any]


class Metered:
    """Python's readers take a header into memory at whatever size it claims, so they get only an allowance."""

    def __init__(self, file: IO[bytes], allowance: float) -> None:
        self.file, self.allowance = file, allowance

    def read(self, size: int = -1) -> bytes:
        if size > self.allowance:
            raise InvalidEntry(f"the archive's list of contents is too large; an entry may have {MAX_FILES:,} files")
        content = self.file.read(size if size >= 0 else int(min(self.allowance, 2**20)))
        self.allowance -= len(content)
        return content

    def __getattr__(self, name: str) -> Any:
        return getattr(self.file, name)
