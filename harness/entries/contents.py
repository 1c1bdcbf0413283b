"""An entry's files, as a list of stored blobs. Jobs run from this copy, so editing an entry can't disturb a round."""

import os
import posixpath
from dataclasses import dataclass, field

from ..common.errors import InvalidEntry
from ..common.sizes import format_size
from ..store import Blobs

MAX_BYTES = 16 * 2**30
MAX_SMALL_FILE_BYTES = 2**20
MAX_FILES = 100_000
MAX_PATH_BYTES = 1024
MAX_DEPTH = 100
IGNORED = frozenset({".git", ".DS_Store", "__MACOSX", "__pycache__"})


@dataclass
class Contents:
    files: dict[str, str] = field(default_factory=dict)  # path -> digest
    links: dict[str, str] = field(default_factory=dict)  # path -> target
    folders: list[str] = field(default_factory=list)

    def inside(self, folder: str) -> Contents:
        prefix = f"{folder}/"
        return Contents(
            {path.removeprefix(prefix): value for path, value in self.files.items() if path.startswith(prefix)},
            {path.removeprefix(prefix): value for path, value in self.links.items() if path.startswith(prefix)},
            [path.removeprefix(prefix) for path in self.folders if path.startswith(prefix)],
        )

    def read_small_file(self, name: str, blobs: Blobs) -> bytes | None:
        """One at the entry's top, in any letter case."""
        path = min((path for path in self.files if path.lower() == name), default=None)
        if path is None:
            return None
        if blobs.path(self.files[path]).stat().st_size > MAX_SMALL_FILE_BYTES:
            raise InvalidEntry(f"{name} is larger than {format_size(MAX_SMALL_FILE_BYTES)}")
        return blobs.read(self.files[path])

    def destination(self, path: str) -> str:
        """Where the link at `path` points, or `path` itself if it is none."""
        if path not in self.links:
            return path
        return posixpath.normpath(posixpath.join(posixpath.dirname(path), self.links[path]))

    def escaping_links(self) -> list[str]:
        return [path for path in self.links if self.destination(path).split("/")[0] in ("", "..")]

    def check_tree(self) -> None:
        """Nothing may lie below a link or a file, so building the tree never writes through a link."""
        leaves = self.files.keys() | self.links.keys()
        parents: set[str] = set()
        for path in (*leaves, *self.folders):
            while (path := path.rpartition("/")[0]) and path not in parents:
                parents.add(path)
            if len(parents) > MAX_FILES:  # an archive need not list the folders that its names imply
                raise InvalidEntry(f"it has more than {MAX_FILES:,} folders")
        if clashes := (leaves & (parents | set(self.folders))) | (self.files.keys() & self.links.keys()):
            raise InvalidEntry(f"{min(clashes)!r} is more than one of a file, a link and a folder")


class Budget:
    """Counts files before they are read, so that an entry over the limits is refused quickly."""

    def __init__(self) -> None:
        self.files = self.bytes = 0

    def admit(self, path: str, size: int) -> None:
        self.files += 1
        self.bytes += size
        if self.files > MAX_FILES:
            raise InvalidEntry(f"it has more than {MAX_FILES:,} files")
        if self.bytes > MAX_BYTES:
            raise InvalidEntry(f"it is larger than {format_size(MAX_BYTES)} unpacked")
        raw = os.fsencode(path)
        if len(raw) > MAX_PATH_BYTES or max(map(len, raw.split(b"/"))) > 255 or raw.count(b"/") > MAX_DEPTH:
            limits = f"{MAX_PATH_BYTES} bytes, {MAX_DEPTH} folders deep, and 255 bytes a part"
            raise InvalidEntry(f"the name {path[:80]!r} is too long: the limits are {limits}")
        if b"\0" in raw:
            raise InvalidEntry(f"the name {path[:80]!r} holds a NUL character")
