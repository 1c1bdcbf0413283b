"""Playing a round, from the drop folder to results/. The command line and the Python API both come here."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, replace

from ..arena import Arena
from ..common.errors import ArenaError, Damaged, HarnessError
from ..common.files import is_full_disk
from ..publishing.results import publish
from ..scheduling.forecast import Forecast, forecast
from ..scheduling.machines import Machines, Notify, open_machines
from ..scheduling.schedule import Progress
from ..scoring.advice import our_faults
from ..scoring.matches import Matches
from ..scoring.selection import standings_of
from ..scoring.standings import Standings
from ..store import Round, open_store
from .beginning import Wishes, begin


@dataclass(frozen=True)
class Played:
    matches: Matches
    standings: Standings
    ran: int
    reused: int
    moves_results: bool  # an unfinished round leaves a finished one there

    def raise_our_faults(self) -> None:
        if self.matches.is_provisional:
            raise HarnessError(our_faults(self.matches) or "some jobs have no result; the next run tries them again")


def play_round(
    arena: Arena,
    wishes: Wishes,
    jobs: int | None = None,
    scheduler: str | None = None,
    notify: Notify = lambda message: None,
    report: Callable[[Progress], None] = lambda progress: None,
) -> Played:
    """Run every job that has no stored result. If none is left after that, the round is kept and published."""
    try:
        with open_machines(arena.settings.limits, jobs, scheduler, notify) as machines:
            try:
                played = _play(arena, wishes, machines, notify, report, trusts_stamps=True)
            except Damaged as error:
                notify(f"{error.cause}. Checking every stored file, and going on.")
                played = _play(arena, wishes, machines, notify, report, trusts_stamps=False)
        if played.moves_results:
            publish(arena, played.matches, played.standings, [])
    except OSError as error:
        if not is_full_disk(error):
            raise
        raise ArenaError(
            f"the disk of {arena.root} is full. Free some room and run again: finished jobs are kept."
        ) from error
    return played


def forecast_round(
    arena: Arena, wishes: Wishes, jobs: int | None, scheduler: str | None, notify: Notify
) -> tuple[Round, Forecast]:
    """Starts nothing, and leaves the stored rounds as they are."""
    with (
        open_machines(arena.settings.limits, jobs, scheduler, notify) as machines,
        open_store(arena.state, write=True) as store,
    ):
        schedule, _ = begin(arena, store, wishes, machines, notify)
    return schedule.plan.record, forecast(schedule, len(machines.slots))


def _play(
    arena: Arena,
    wishes: Wishes,
    machines: Machines,
    notify: Notify,
    report: Callable[[Progress], None],
    *,
    trusts_stamps: bool,
) -> Played:
    with open_store(arena.state, write=True, trusts_stamps=trusts_stamps) as store:
        schedule, repeated = begin(arena, store, wishes, machines, notify)
        if repeated:
            store.rounds.discard_unfinished()
        elif schedule.queue:
            notify(str(ahead := forecast(schedule, len(machines.slots))))
            jobs = [(entry, ahead.jobs.get(entry.name, 0)) for entry in schedule.plan.entries]
            # Before the commit, so that a machine that can't run jobs leaves no unfinished round behind.
            with closing(machines.executor(arena, jobs, store.blobs, schedule.gpus)) as executor:
                store.commit()
                schedule.run(executor, machines.slots, report)

        *earlier, latest = store.rounds.headings()
        matches = Matches.read(store, latest)
        standings = standings_of(matches)
        if not latest.finished and not matches.waiting:
            matches = replace(matches, heading=store.rounds.finish(latest.number, standings.places()))
        store.commit()
    moves_results = bool(matches.heading.finished) or not earlier
    return Played(matches, standings, len(schedule.results), len(schedule.reused), moves_results)
