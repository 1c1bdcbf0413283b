"""Small conventions about files that several parts share."""

import errno
import os
from collections.abc import Callable, Iterable
from pathlib import Path

CLUTTER = ("__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini")


def is_clutter(name: str) -> bool:
    """What operating systems and tools leave in a folder without being asked."""
    return name.startswith(".") or name in CLUTTER


def is_there(path: Path) -> bool:
    """Raises if we may not look, where `Path.exists` would say no."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True


def is_full_disk(error: BaseException) -> bool:
    return getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)


def signature(status: os.stat_result) -> str:
    """Changes whenever the file may have. ctime can't be set, so it also catches an edit that restores mtime."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def tree_state(root: Path | str, describe: Callable[[os.stat_result], object] = signature) -> int:
    """Changes when anything in the tree does. Good within one process."""
    states, folders = {describe(os.lstat(root))}, [root] if Path(root).is_dir() and not Path(root).is_symlink() else []
    while folders:
        for child in list(os.scandir(folders.pop())):
            states.add((child.path, describe(child.stat(follow_symlinks=False))))
            folders += [child.path] if child.is_dir(follow_symlinks=False) else []
    return hash(frozenset(states))


def is_open_to_others(folder: Path) -> bool:
    return bool(folder.stat().st_mode & 0o077)


def make_private_folder(folder: Path) -> None:
    """Also one that is there already, since a copy or an archive may have lost its mode."""
    folder.mkdir(mode=0o700, exist_ok=True)
    if is_open_to_others(folder):
        folder.chmod(folder.stat().st_mode & 0o700)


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
