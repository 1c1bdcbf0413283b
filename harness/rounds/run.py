"""Bringing an arena's store up to date with its drop folder."""

from collections.abc import Callable
from dataclasses import dataclass

from ..arena import Arena
from ..entries import discover, read_entry
from ..public_data import CLASS_NAMES
from ..sandbox.slots import machine_slots, usable_memory
from ..settings import format_size
from ..store import Round, Sources, open_store
from .dealing import current_sources
from .plan import Plan
from .runtime import runtime_digest
from .schedule import Progress, Schedule
from .training_set import current_training_set
from .worker import Worker


@dataclass(frozen=True)
class Summary:
    ran: int
    reused: int


def run_round(
    arena: Arena,
    jobs: int | None = None,
    notify: Callable[[str], None] = lambda message: None,
    report: Callable[[Progress], None] = lambda progress: None,
) -> Summary:
    """Run every job that has no stored result."""
    limits = arena.settings.limits
    slots = machine_slots(limits, jobs)
    found = discover(arena.submissions)
    with open_store(arena.state, write=True) as store:
        sources = current_sources(arena, store)
        notify(_describe(sources, built_in=arena.settings.dataset in CLASS_NAMES))
        players, entries = [], []
        for item in found:
            player, entry = read_entry(item, store, arena.settings)
            players.append(player)
            entries += [entry] if entry else []
        store.commit()

        record = Round(
            settings=arena.settings,
            sources=sources,
            players=players,
            runtime=runtime_digest(),
            training_set=current_training_set(arena, store, sources),
        )
        store.begin_round(record)
        schedule = Schedule(Plan(record, entries, has_gpu=slots[0].gpu is not None), store)
        # Before the commit, so that a machine that can't run jobs leaves the last round's tables as they were.
        worker = Worker(arena, store.blobs, slots[0]) if schedule.queue else None
        store.commit()
        if worker:
            if jobs and len(slots) < jobs:
                notify(f"Running {len(slots)} at a time: each job gets its own cores, memory and GPU.")
            if limits.memory > (memory := usable_memory()):
                notify(f"limits.memory is {format_size(limits.memory)}, but only {format_size(memory)} is free here.")
            schedule.run(worker, slots, report)
        return Summary(ran=len(schedule.results), reused=len(schedule.reused))


def _describe(sources: Sources, *, built_in: bool) -> str:
    height, width, channels = sources.shape
    return (
        f"{sources.dataset}: {len(sources.ids):,} {'grey' if channels == 1 else 'RGB'} images of {width} x {height}, "
        f"labels {sources.first_label} to {sources.first_label + sources.classes - 1}.\n"
        + ("This set is public, so it" if built_in else "A public set")
        + " is for practice only: an entry can look its labels up."
    )
