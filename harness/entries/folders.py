"""Reading an entry that is a folder."""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..common.errors import HarnessError, InvalidEntry
from ..common.files import signature
from ..store import Store
from .contents import IGNORED, Budget, Contents

# File times are coarse. A file younger than this could change again without its times showing it.
SETTLED_NS = 50_000_000


def read_folder(root: Path, store: Store) -> Contents:
    contents, budget = Contents(), Budget()
    regular: dict[str, os.stat_result] = {}
    for name, status in _walk(root):
        budget.admit(name, status.st_size if stat.S_ISREG(status.st_mode) else 0)
        if stat.S_ISDIR(status.st_mode):
            contents.folders.append(name)
        elif stat.S_ISLNK(status.st_mode):
            contents.links[name] = str((root / name).readlink())
        elif stat.S_ISREG(status.st_mode):
            regular[name] = status
    known = {name: store.recall(str(root / name), signature(status)) for name, status in regular.items()}
    new = {name: status for name, status in regular.items() if not (known[name] and store.holds([known[name]]))}
    store.blobs.require_room(sum(status.st_size for status in new.values()))
    contents.files = known | {name: _keep(root / name, status, store) for name, status in new.items()}
    return contents


def remember_if_settled(
    store: Store, subject: str, path: Path, status: os.stat_result, read_at: int, value: Any
) -> None:
    """Note what was read from a file, unless the file may have changed since `status` was taken."""
    if signature(path.lstat()) != signature(status):
        raise HarnessError(f"{path.name} changed while it was being read; run again once it has arrived")
    if read_at - status.st_ctime_ns > SETTLED_NS:
        store.remember(subject, signature(status), value)


def open_unchanged(path: Path, status: os.stat_result) -> int:
    """A descriptor for the very file that was listed, even if its author swaps in a link meanwhile."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except PermissionError as error:
        raise InvalidEntry(f"the organiser's account may not read {path.name}") from error
    if not os.path.samestat(os.fstat(descriptor), status):
        os.close(descriptor)
        raise HarnessError(f"{path.name} was replaced while it was being read; run again")
    return descriptor


def _keep(path: Path, status: os.stat_result, store: Store) -> str:
    read_at = time.time_ns()
    with os.fdopen(open_unchanged(path, status), "rb") as file:
        digest = store.blobs.put_stream(file, status.st_size)
    remember_if_settled(store, str(path), path, status, read_at, digest)
    return digest


def _walk(root: Path) -> Iterator[tuple[str, os.stat_result]]:
    folders = [("", root.lstat())]
    while folders:
        prefix, status = folders.pop()
        descriptor = open_unchanged(root / prefix, status)
        try:
            with os.scandir(descriptor) as children:
                for child in (child for child in children if child.name not in IGNORED):
                    yield prefix + child.name, (status := child.stat(follow_symlinks=False))
                    folders += [(f"{prefix}{child.name}/", status)] if stat.S_ISDIR(status.st_mode) else []
        except PermissionError as error:
            raise InvalidEntry(f"the organiser's account may not read {prefix or root.name}") from error
        finally:
            os.close(descriptor)
