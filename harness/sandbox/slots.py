"""Dividing the machine between jobs, so that one entry's time doesn't depend on its neighbour."""

import os
import re
from pathlib import Path

from ..arena.settings import Limits
from ..common.errors import ArenaError
from .cgroups import memory_ceiling
from .job import Slot


def usable_cores() -> list[list[int]]:
    """The processors that we may use, grouped by the physical core that they share."""
    groups: dict[str, list[int]] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        groups.setdefault(siblings.read_text() if siblings.exists() else str(cpu), []).append(cpu)
    return list(groups.values())


def in_order_of_use(cores: list[list[int]]) -> list[int]:
    """One processor of each physical core comes before the second of any."""
    return [group[thread] for thread in range(max(map(len, cores))) for group in cores if thread < len(group)]


def usable_memory() -> int:
    available = 1024 * int(re.findall(r"MemAvailable:\s+(\d+)", Path("/proc/meminfo").read_text())[0])
    return min(available, memory_ceiling() or available)


def divide(limits: Limits, jobs: int | None, cores: list[list[int]], memory: int) -> list[Slot]:
    """As many slots as fit, up to `jobs`. Only an explicit `jobs` puts two of them on one physical core."""
    processors = in_order_of_use(cores)
    if limits.cpus > len(processors):
        raise ArenaError(f"limits.cpus is {limits.cpus}, but this machine offers {len(processors)}")
    wanted = jobs or len(cores) // limits.cpus
    count = max(1, min(wanted, len(processors) // limits.cpus, memory // limits.memory))
    return [Slot(tuple(processors[index * limits.cpus : (index + 1) * limits.cpus])) for index in range(count)]


def machine_slots(limits: Limits, jobs: int | None = None) -> list[Slot]:
    return divide(limits, jobs, usable_cores(), usable_memory())


def places(limits: Limits) -> int:
    """How many jobs the cores could take. It changes with neither --jobs nor the memory that happens to be free."""
    return max(1, len(usable_cores()) // limits.cpus)
