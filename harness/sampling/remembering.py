"""Reading a dataset only when its files have changed."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..common.files import signature
from ..common.hashing import digest
from ..datasets.walking import walk
from ..store import Store

Made = dict[str, Any]  # with the digests of its stored files under "files"


def remembered(store: Store, subject: str, settings: object, paths: Sequence[Path], make: Callable[[], Made]) -> Made:
    """What `make` gives for these settings, and these files or folders.

    A move changes a file's signature, and a reader can't store what it would learn by decoding all again. So to a
    reader, files in a new place are the same if their names, sizes and times are. A run believes no such thing.
    """
    names, states = [], []
    for path in filter(Path.exists, paths):
        tree = walk(path) if path.is_dir() else None
        names.append(tree and vars(tree))
        states += [os.stat(f"{path}/{name}") for name in tree.files] if tree else [path.stat()]  # noqa: PTH116
    state = digest(settings, names, [(status.st_size, status.st_mtime_ns) for status in states])
    now = {"places": digest(list(map(str, paths))), "signatures": digest(list(map(signature, states)))}
    if known := store.recall(subject, state):
        was_moved = known["places"] != now["places"]
        is_same = store.blobs.scratch is None if was_moved else known["signatures"] == now["signatures"]
        if is_same and store.holds(known["files"]):
            return dict(known)
    store.remember(subject, state, made := make() | now)
    return made
