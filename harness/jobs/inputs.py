"""Input folders. All defenses get the same one for an attack, so it is written once and shared, read-only."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from threading import Lock

from ..common.files import place
from ..common.hashing import digest
from ..store import Blobs
from ..store.packs import read_pack
from .materials import Material
from .task import Task

IDLE_FOLDERS = 2
LASTING_BYTES = 2**26  # of the folders for attacks, which every attack comes back to
BLOCK = 4096


@dataclass
class Folder:
    path: Path  # its name shows in a job's mount table, so it is a random one
    users: int = 0
    is_lasting: bool = False
    filled: Material | None = None
    filling: Lock = field(default_factory=Lock)


def file_name(position: int) -> str:
    return f"{position:06d}.png"


def file_names(task: Task) -> list[str]:
    return [file_name(position) for position in range(len(task.images.sources))]


class Inputs:
    def __init__(self, blobs: Blobs) -> None:
        self.blobs, self.lock, self.room = blobs, Lock(), LASTING_BYTES
        self.folders: dict[str, Folder] = {}  # the one used last comes last

    @contextmanager
    def of(self, task: Task) -> Iterator[Material]:
        key = digest(task.images.packs, task.images.sources, task.assignment.targets)
        with self.lock:
            folder = self.folders.pop(key, None) or Folder(Path(tempfile.mkdtemp(dir=self.blobs.scratch)))
            self.folders[key] = folder
            folder.users += 1
        try:
            with folder.filling:
                if not folder.filled:
                    size = self._fill(folder.path, task)
                    with self.lock:
                        if task.makes_images and size <= self.room:
                            folder.is_lasting, self.room = True, self.room - size
                    folder.filled = Material.as_it_is(folder.path)
            yield folder.filled
        finally:
            with self.lock:
                folder.users -= 1
                idle = [name for name, one in self.folders.items() if not (one.users or one.is_lasting)]
                unwanted = [self.folders.pop(name) for name in idle[:-IDLE_FOLDERS]]
            for one in unwanted:
                shutil.rmtree(one.path, ignore_errors=True)

    def _fill(self, path: Path, task: Task) -> int:
        """Returns about how much of the disk it takes."""
        wanted, names = set(task.images.sources), file_names(task)
        pngs = {source: png for pack in task.images.packs for source, png in read_pack(self.blobs, pack, wanted)}
        path.chmod(0o755)
        # In name order, so that inode numbers and ctimes add nothing.
        for name, source in zip(names, task.images.sources, strict=True):
            place(path / name, pngs[source])
        if task.assignment.targets is not None:
            rows = (f"{name},{target}\n" for name, target in zip(names, task.assignment.targets, strict=True))
            place(path / "target_class.csv", "".join(rows).encode())
        return sum(len(png) + BLOCK for png in pngs.values())
