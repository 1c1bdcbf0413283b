"""Everything in a dataset's folder, at any depth and through links."""

import os
import re
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path

from ..common.errors import ArenaError
from ..common.files import is_clutter
from .dataset import MAX_IMAGES

# Made by systems and tools. Any pictures in them are thumbnails, back-ups or deleted ones.
SYSTEM = re.compile(
    r"\._.*|\.(git|svn|dvc|arena|cache|thumbnails|ipynb_checkpoints|AppleDouble|Trash.*)|__MACOSX|__pycache__|@eaDir"
    r"|\$RECYCLE\.BIN|System Volume Information|lost\+found|(eh)?Thumbs\.db|desktop\.ini|Icon\r|.*Zone\.Identifier",
    re.I,
)


@dataclass(frozen=True)
class Tree:
    """Paths from the root, sorted."""

    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)  # not looked into
    broken: list[str] = field(default_factory=list)  # links to nothing, and whatever else is no file or folder


def walk(root: Path) -> Tree:
    tree, real = Tree(), root.resolve()
    above = {_identity(path) for path in (real, *real.parents)}
    waiting, seen = deque([""]), set()
    while waiting:
        folder = waiting.popleft()
        if folder:
            key = (folder.partition("/")[0], _identity(root / folder))
            if key in seen or key[1] in above:  # a link to what has been read
                continue
            seen.add(key)
            tree.folders.append(folder[:-1])
        with os.scandir(root / folder) as children:
            for child in sorted(children, key=lambda child: child.name):
                name = folder + child.name
                if SYSTEM.fullmatch(child.name):
                    continue
                if is_clutter(child.name):
                    tree.hidden.append(name)
                elif child.is_symlink() and os.path.isdir(child):  # noqa: PTH112
                    waiting.append(f"{name}/")  # last, so that a folder goes by its own name
                elif child.is_dir(follow_symlinks=False):
                    waiting.appendleft(f"{name}/")
                elif child.is_file(follow_symlinks=False) or os.path.isfile(child):  # noqa: PTH113
                    tree.files.append(name)
                else:
                    tree.broken.append(name)
        if len(tree.files) > MAX_IMAGES:
            raise ArenaError(f"{root} has more than {MAX_IMAGES:,} files")
    for names in vars(tree).values():
        names.sort(key=lambda name: name.replace("/", "\0"))
    return tree


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
