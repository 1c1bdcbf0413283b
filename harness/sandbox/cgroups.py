"""Kernel limits on the memory and processes of a whole job, where we may make control groups."""

import fcntl
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from time import time

from ..settings import Limits

ROOT = Path("/sys/fs/cgroup")
PREFIX = "advarena-"
YOUNG_SECONDS = 5


@dataclass(frozen=True)
class Cgroup:
    """Under cgroup v2 both folders are the same one."""

    memory: Path
    pids: Path

    @property
    def folders(self) -> set[Path]:
        return {self.memory, self.pids}

    @property
    def unified(self) -> bool:
        return self.memory == self.pids

    @property
    def memory_limit(self) -> Path:
        return self.memory / ("memory.max" if self.unified else "memory.limit_in_bytes")

    def enforces(self, limits: Limits) -> bool:
        wanted = {self.memory_limit: limits.memory, self.pids / "pids.max": limits.processes}
        values = {file: file.read_text().strip() for file in wanted if file.exists()}
        return all(values.get(file, "").isdigit() and int(values[file]) <= most for file, most in wanted.items())

    def add(self, pid: int) -> None:
        for folder in self.folders:
            (folder / "cgroup.procs").write_text(str(pid))

    def ran_out_of_memory(self) -> bool:
        try:
            events = (self.memory / ("memory.events" if self.unified else "memory.oom_control")).read_text()
        except OSError:  # a container's group goes with it
            return False
        return re.search(r"^oom_kill [1-9]", events, re.MULTILINE) is not None


def cgroup_of(process: int | str = "self") -> Cgroup:
    lines = (line.split(":", 2) for line in Path(f"/proc/{process}/cgroup").read_text().splitlines())
    paths = {controllers: path.lstrip("/") for _, controllers, path in lines}
    if "memory" in paths and "pids" in paths:
        return Cgroup(ROOT / "memory" / paths["memory"], ROOT / "pids" / paths["pids"])
    return Cgroup(ROOT / paths.get("", ""), ROOT / paths.get("", ""))


def memory_ceiling() -> int | None:
    """The tightest limit on this process itself, as in a container or a batch job."""
    own = cgroup_of()
    files = (
        folder / own.memory_limit.name for folder in (own.memory, *own.memory.parents) if folder.is_relative_to(ROOT)
    )
    values = (file.read_text().strip() for file in files if os.access(file, os.R_OK))
    return min((int(value) for value in values if value.isdigit()), default=None)


def usable_parent() -> Cgroup | None:
    """Where jobs' groups can be made, found by trying."""
    own = cgroup_of()
    # Under v2, a group that holds processes can't have limited children, so ours go beside it.
    parent = Cgroup(own.memory.parent, own.pids.parent) if own.unified and own.memory != ROOT else own
    if not all(os.access(folder / "cgroup.procs", os.W_OK) for folder in parent.folders):
        return None
    try:
        _sweep(parent)
        with limited_cgroup(parent, Limits()):
            return parent
    except OSError:
        return None


@contextmanager
def limited_cgroup(parent: Cgroup, limits: Limits) -> Iterator[Cgroup]:
    name = PREFIX + uuid.uuid4().hex
    group = Cgroup(parent.memory / name, parent.pids / name)
    with ExitStack() as stack:
        for folder in group.folders:
            folder.mkdir()
            stack.callback(_remove, folder)
            stack.enter_context(_claimed(folder))
        (group.pids / "pids.max").write_text(str(limits.processes))
        group.memory_limit.write_text(str(limits.memory))
        swap, allowed = ("memory.swap.max", 0) if group.unified else ("memory.memsw.limit_in_bytes", limits.memory)
        if (group.memory / swap).exists():
            (group.memory / swap).write_text(str(allowed))
        yield group


def _sweep(parent: Cgroup) -> None:
    """Remove the groups of runs that were killed. A young one may just not be claimed yet."""
    for folder in (path for root in parent.folders for path in root.glob(f"{PREFIX}*")):
        with suppress(OSError):
            if time() - folder.stat().st_mtime > YOUNG_SECONDS:
                with _claimed(folder):
                    folder.rmdir()


@contextmanager
def _claimed(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


def _remove(folder: Path) -> None:
    with suppress(OSError):  # still busy, so a later run sweeps it
        folder.rmdir()
