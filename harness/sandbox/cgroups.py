"""Kernel limits on the memory and processes of a whole job, where we may make control groups."""

import fcntl
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ..arena.settings import Limits
from ..common.errors import HarnessError
from .delegation import delegated_group

ROOT = Path("/sys/fs/cgroup")
PREFIX = "advarena-"
MOST_PROCESSES = 2**22  # that the kernel takes as a limit
SLACK_BYTES = 4 * 2**20
MACHINE_IS_FULL = "the machine ran out of memory before the job reached its limit; lower limits.memory or --jobs"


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
        """The kernel also counts a kill here when it was the whole machine that ran short, which raises."""
        try:
            events = (self.memory / ("memory.events" if self.unified else "memory.oom_control")).read_text()
            if not re.search(r"^oom_kill [1-9]", events, re.MULTILINE):
                return False
            if self.unified:
                # crun puts a container in a group below the one that it limits alike, and the upper one runs out first.
                above = self.memory.parent / "memory.max"
                if self.memory.name == "container" and above.read_text() == self.memory_limit.read_text():
                    events = above.with_name("memory.events").read_text()
                at_own_limit = re.search(r"^oom [1-9]", events, re.MULTILINE) is not None
            else:
                peak = max(int(file.read_text()) for file in self.memory.glob("memory.*max_usage_in_bytes"))
                at_own_limit = peak >= int(self.memory_limit.read_text()) - SLACK_BYTES
        except OSError, ValueError:  # a container's group goes with it
            return False
        if not at_own_limit:
            raise HarnessError(MACHINE_IS_FULL)
        return True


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
    try:
        if own.unified:
            if not (group := delegated_group(own.memory)):
                return None
            own = Cgroup(group, group)
        _sweep(own)
        with limited_cgroup(own, Limits()):
            return own
    except OSError:
        return None


@contextmanager
def limited_cgroup(parent: Cgroup, limits: Limits) -> Iterator[Cgroup]:
    name = PREFIX + uuid.uuid4().hex
    group = Cgroup(parent.memory / name, parent.pids / name)
    with ExitStack() as stack:
        for folder in group.folders:
            with _locked(folder.parent, fcntl.LOCK_SH):  # no sweep may find it before it is claimed
                folder.mkdir()
                stack.callback(_remove, folder)
                stack.enter_context(_locked(folder / "cgroup.procs", fcntl.LOCK_EX))
        (group.pids / "pids.max").write_text(str(min(limits.processes, MOST_PROCESSES)))
        group.memory_limit.write_text(str(limits.memory))
        swap, allowed = ("memory.swap.max", 0) if group.unified else ("memory.memsw.limit_in_bytes", limits.memory)
        if (group.memory / swap).exists():
            (group.memory / swap).write_text(str(allowed))
        yield group


def _sweep(parent: Cgroup) -> None:
    """Remove the groups of runs that were killed."""
    for root in parent.folders:
        with _locked(root, fcntl.LOCK_EX):
            for folder in root.glob(f"{PREFIX}*"):
                with suppress(OSError), _locked(folder / "cgroup.procs", fcntl.LOCK_EX | fcntl.LOCK_NB):
                    folder.rmdir()


@contextmanager
def _locked(path: Path, how: int) -> Iterator[None]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def _remove(folder: Path) -> None:
    with suppress(OSError):  # still busy, so a later run sweeps it
        folder.rmdir()
