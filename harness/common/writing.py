"""Writing so that a kill at any moment leaves no half of a file, and nothing that the next try won't clear."""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

SCRATCH_PREFIX = ".advarena-scratch-"


def write_atomically(path: Path, text: str) -> None:
    """A file that already says this is left alone."""
    content = text.encode(errors="backslashreplace")
    if path.is_file() and path.read_bytes() == content and not _partial(path).exists():
        return
    with replacing(path) as file:
        file.write(content)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Yields a file that becomes `path` in one step if all goes well. The next write takes over what a kill left."""
    with _locked(partial := _partial(path)) as file:
        try:
            file.truncate(0)
            yield file
            file.flush()
            partial.replace(path)
        except BaseException:
            partial.unlink(missing_ok=True)
            raise


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    """A private temporary folder. Those that killed processes left in the same place are removed."""
    parent = parent or Path(tempfile.gettempdir())
    for left in parent.glob(f"{SCRATCH_PREFIX}*/.in-use"):
        with suppress(OSError), os.fdopen(os.open(left, os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(left.parent)
    folder = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=parent))
    try:
        with _locked(folder / ".new"):
            (folder / ".new").rename(folder / ".in-use")  # so that nobody sees it unlocked
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Waits until no other writer is at work there."""
    with (folder / ".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _partial(path: Path) -> Path:
    return path.with_name(f".{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:24]}.partial")


@contextmanager
def _locked(path: Path) -> Iterator[BinaryIO]:
    while True:
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o666), "wb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                is_still_there = os.path.samestat(path.stat(), os.fstat(file.fileno()))
            except FileNotFoundError:  # whoever held it before has moved it into place
                continue
            if is_still_there:
                yield file
                return
