"""Choosing where a run's jobs go."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Protocol

from ..arena import Arena
from ..arena.settings import Limits
from ..common.sizes import format_size
from ..entries import Entry
from ..jobs.worker import Executor, Worker, secrets_of
from ..sandbox import Slot
from ..sandbox.bubblewrap import adopting_orphans
from ..sandbox.gpus import Gpu, choose_gpus
from ..sandbox.slots import machine_slots, places, usable_memory
from ..store import Blobs

Notify = Callable[[str], None]


class Machines(Protocol):
    slots: list[Slot]

    def gpus(self, share: float | None) -> list[Gpu]:
        """One for each job that may be on a card at a time."""
        ...

    def executor(self, arena: Arena, jobs: list[tuple[Entry, int]], blobs: Blobs, gpus: list[Gpu]) -> Executor:
        """`jobs` has each entry with the most jobs that it may have to run."""
        ...


class ThisMachine:
    def __init__(self, limits: Limits, jobs: int | None, notify: Notify) -> None:
        self.slots, self.jobs, self.notify = machine_slots(limits, jobs), jobs, notify
        self.places = places(limits)

    def gpus(self, share: float | None) -> list[Gpu]:
        return choose_gpus(share, self.places, self.notify)

    def executor(self, arena: Arena, jobs: list[tuple[Entry, int]], blobs: Blobs, gpus: list[Gpu]) -> Executor:
        if self.jobs and len(self.slots) < self.jobs:
            self.notify(f"Running {len(self.slots)} at a time: each job gets its own cores and memory.")
        if (wanted := arena.settings.limits.memory) > (memory := usable_memory()):
            self.notify(f"limits.memory is {format_size(wanted)}, but only {format_size(memory)} is free here.")
        worker = Worker(secrets_of(arena), blobs)
        try:
            worker.warm_up([(entry, count) for entry, count in jobs if count], self.slots, arena.settings.limits)
            # On the slot that the first job on a card will get.
            return worker.prepare([entry for entry, _ in jobs], self.slots[-1], gpus)
        except BaseException:
            worker.close()
            raise


@contextmanager
def open_machines(limits: Limits, jobs: int | None, scheduler: str | None, notify: Notify) -> Iterator[Machines]:
    if scheduler is None:
        with adopting_orphans():
            yield ThisMachine(limits, jobs, notify)
        return
    from ..cluster.client import Cluster  # Dask is an extra

    with closing(Cluster(scheduler, limits, jobs)) as cluster:
        yield cluster
