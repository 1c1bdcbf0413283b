"""Small conventions about files that several parts share."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

CLUTTER = ("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini")


def is_clutter(name: str) -> bool:
    """What operating systems and tools leave in a folder without being asked."""
    return name.startswith(".") or name in CLUTTER


def signature(status: os.stat_result) -> str:
    """Changes whenever the file may have. ctime can't be set, so it also catches an edit that restores mtime."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def write_atomically(path: Path, text: str) -> None:
    """A file that already says this is left alone."""
    content = text.encode(errors="backslashreplace")
    if path.is_file() and path.read_bytes() == content:
        return
    with replacing(path) as partial:
        partial.write_bytes(content)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a place to write, which becomes `path` in one step if all goes well."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def open_to_all(root: Path) -> None:
    """Let the sandbox's user into a tree that we built, whatever the umask. Its private parent keeps others out."""
    for folder, _, _ in os.walk(root):
        Path(folder).chmod(0o755)


def place(path: Path, content: bytes, mode: int = 0o644) -> None:
    """Write a file for the sandbox's user to read, dated so that its time says nothing."""
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fchmod(file.fileno(), mode)
        os.utime(file.fileno(), (1e9, 1e9))


def some_of(names: Iterable[str], most: int = 3) -> str:
    """A few names for a message."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
