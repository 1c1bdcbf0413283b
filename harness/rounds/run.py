"""Bringing an arena's store up to date with its drop folder."""

from collections import Counter
from collections.abc import Callable, Collection
from contextlib import closing
from dataclasses import dataclass
from typing import Protocol

from ..arena import Arena
from ..entries import discover, read_entry
from ..entries.roster import check_exclusions, is_excluded, split_roster
from ..errors import ArenaError, Damaged
from ..files import is_full_disk
from ..names import look_up_all
from ..public_data import is_public
from ..sandbox import Slot
from ..sandbox.slots import machine_slots, usable_memory
from ..settings import Limits, format_size
from ..store import Blobs, Player, Round, Sources, Store, open_store
from .dealing import current_sources
from .plan import Plan
from .runtime import runtime_digest
from .schedule import Progress, Schedule
from .training_set import current_training_set
from .worker import Executor, Worker, secrets_of

Notify = Callable[[str], None]


@dataclass(frozen=True)
class Summary:
    ran: int
    reused: int


@dataclass(frozen=True)
class Forecast:
    """The most that a run could have to do. Jobs that turn out alike, and entries that fail early, make it less."""

    jobs: dict[str, int]
    seconds: dict[str, float]  # if every job took its whole limit
    slots: int
    longest: float
    reused: int
    not_playing: dict[str, str]


class Machines(Protocol):
    """Where the jobs of a run go."""

    slots: list[Slot]

    def executor(self, arena: Arena, plan: Plan, blobs: Blobs) -> Executor: ...


class ThisMachine:
    def __init__(self, limits: Limits, jobs: int | None, notify: Notify) -> None:
        self.slots, self.jobs, self.notify = machine_slots(limits, jobs), jobs, notify

    def executor(self, arena: Arena, plan: Plan, blobs: Blobs) -> Executor:
        if self.jobs and len(self.slots) < self.jobs:
            self.notify(f"Running {len(self.slots)} at a time: each job gets its own cores, memory and GPU.")
        if (wanted := arena.settings.limits.memory) > (memory := usable_memory()):
            self.notify(f"limits.memory is {format_size(wanted)}, but only {format_size(memory)} is free here.")
        return Worker(secrets_of(arena), blobs).prepare(plan.entries, self.slots[0])


def run_round(
    arena: Arena,
    machines: Machines,
    notify: Notify = lambda message: None,
    report: Callable[[Progress], None] = lambda progress: None,
    *,
    rejudge: Collection[str] = (),
    only: Collection[str] | None = None,
) -> Summary:
    """Run every job that has no stored result. With `only`, other entries are left for a later run."""

    def play(*, trusts_stamps: bool) -> Summary:
        with open_store(arena.state, write=True, trusts_stamps=trusts_stamps) as store:
            schedule = _begin(arena, store, machines.slots, notify, rejudge, only)
            # Before the commit, so that a machine that can't run jobs leaves the last round's tables as they were.
            executor = machines.executor(arena, schedule.plan, store.blobs) if schedule.queue else None
            store.commit()
            if executor:
                with closing(executor):
                    schedule.run(executor, machines.slots, report)
            return Summary(ran=len(schedule.results), reused=len(schedule.reused))

    try:
        try:
            return play(trusts_stamps=True)
        except Damaged as error:
            notify(f"{str(error).partition(';')[0]}. Checking every stored file, and going on.")
        return play(trusts_stamps=False)
    except OSError as error:
        if not is_full_disk(error):
            raise
        raise ArenaError(
            f"the disk of {arena.root} is full. Free some room and run again: finished jobs are kept."
        ) from error


def forecast_round(arena: Arena, slots: list[Slot], notify: Notify, rejudge: Collection[str] = ()) -> Forecast:
    """Starts nothing, and leaves the stored round as it is."""
    with open_store(arena.state, write=True) as store:
        schedule = _begin(arena, store, slots, notify, rejudge, None)
    record = schedule.plan.record
    start, stop = record.sources.parts[0]
    later = Counter(schedule.plan.tasks_to_come()).elements()
    limits = [(task.entry.name, task.limits.seconds) for task in schedule.queue]
    limits += [(name, arena.settings.limits.for_images(stop - start).seconds) for name in later]
    seconds: dict[str, float] = {}
    for name, limit in limits:
        seconds[name] = seconds.get(name, 0) + limit

    # Graham's bound: while a slot is idle, the chain of an attack's job and then a defense's is moving on.
    chain = (2 if any(schedule.plan.tasks_to_come().values()) else 1) * max((limit for _, limit in limits), default=0)
    total = sum(seconds.values())
    longest = min(total, chain + (total - chain) / len(slots))
    not_playing = {player.name: f"{player.verdict}: {player.detail}" for player in record.players if player.verdict}
    not_playing |= split_roster(record.players + record.benched, arena.settings)[1]
    return Forecast(Counter(n for n, _ in limits), seconds, len(slots), longest, len(schedule.reused), not_playing)


def _begin(
    arena: Arena,
    store: Store,
    slots: list[Slot],
    notify: Notify,
    rejudge: Collection[str],
    only: Collection[str] | None,
) -> Schedule:
    """The new round is in the store, uncommitted."""
    if store.repairs:
        notify(store.repairs)
    has_gpu = slots[0].gpu is not None
    settings, found = arena.settings, discover(arena.submissions)
    check_exclusions([item.name for item in found], settings, notify)
    again = look_up_all(rejudge, (item.name for item in found), "entry")
    sources = current_sources(arena, store, notify)
    notify(_describe(sources, public=is_public(settings.dataset, arena.root)))
    training_set = current_training_set(arena, store, sources)
    read = [
        (Player(name=item.name, team=item.team), None)
        if is_excluded(item.name, settings)
        else read_entry(item, store, settings, has_gpu)
        for item in found
        if only is None or item.name in only
    ]
    store.commit()

    playing, benched = split_roster((player for player, _ in read), settings)
    record = Round(
        settings=settings,
        sources=sources,
        players=playing,
        benched=[player for player, _ in read if player.name in benched],
        runtime=runtime_digest(),
        training_set=training_set,
    )
    store.forget_results_of(again)
    store.begin_round(record)
    entries = [entry for _, entry in read if entry and entry.name not in benched]
    return Schedule(Plan(record, entries, has_gpu), store)


def _describe(sources: Sources, *, public: bool) -> str:
    height, width, channels = sources.shape
    return (
        f"{sources.dataset}: {len(sources.ids):,} {'grey' if channels == 1 else 'RGB'} images of {width} x {height}, "
        f"labels {sources.first_label} to {sources.first_label + sources.classes - 1}.\n"
        + ("This set is public, so it" if public else "A public set")
        + " is for practice only: an entry can look its labels up."
    )
