"""advarena run"""

import sys
from collections.abc import Collection
from datetime import timedelta
from pathlib import Path
from threading import Event
from typing import Annotated

import typer

from ...harness.errors import ArenaError, HarnessError
from ..options import ArenaFolder, Jobs


def run(
    folder: ArenaFolder = Path(),
    jobs: Jobs = None,
    rejudge: Annotated[list[str] | None, typer.Option(metavar="ENTRY", help="Run its jobs again.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the jobs and the longest they can take.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Go on, and play entries as they arrive.")] = False,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the jobs on a Dask cluster.")] = None,
) -> None:
    """Run the jobs that have no result yet, and print the standings."""
    if dry_run:
        _forecast(folder, jobs, scheduler, rejudge or ())
    elif watch:
        _watch(folder, jobs, scheduler, rejudge or ())
    else:
        _play(folder, jobs, scheduler, rejudge or (), None)


def _play(
    folder: Path, jobs: int | None, scheduler: str | None, rejudge: Collection[str], only: Collection[str] | None
) -> None:
    from ...harness.arena import open_arena
    from ...harness.machines import open_machines
    from ...harness.publishing import publish
    from ...harness.rounds.run import run_round
    from ...harness.rounds.schedule import Progress
    from ...harness.sandbox.bubblewrap import adopt_orphans
    from ..score_tables import print_standings, print_statuses
    from ..stored import open_results
    from ..terminal import notice, progress

    def show(now: Progress) -> None:
        update(now.done, now.total, now.seconds_left, ", ".join(now.running))

    adopt_orphans()
    arena = open_arena(folder)
    with open_machines(arena.settings.limits, jobs, scheduler, notice) as machines, progress("jobs") as update:
        summary = run_round(arena, machines, notice, show, rejudge=rejudge, only=only)
    notice(f"Ran {summary.ran} jobs and reused {summary.reused}.")

    published = publish(arena, open_results(folder))
    print_standings(published.standings)
    if failed := [status for status in published.statuses if status.verdict != "ok"]:
        print_statuses("Entries that failed or did not play (see `advarena logs ENTRY`)", failed)
    notice(f"The tables are in {arena.results}, and the report is {published.report.as_uri()}")
    published.raise_our_faults()


def _watch(folder: Path, jobs: int | None, scheduler: str | None, rejudge: Collection[str]) -> None:
    from ...harness.arena import open_arena
    from ...harness.rounds.watching import arrivals
    from ..terminal import notice

    arena = open_arena(folder)
    notice(f"Watching {arena.submissions}. Ctrl-C stops.")
    failed = Event()
    for arrived in arrivals(arena.root, failed.is_set):
        try:
            _play(folder, jobs, scheduler, rejudge, arrived)
            failed.clear()
            rejudge = ()
        except (ArenaError, HarnessError, OSError) as error:
            failed.set()
            notice(f"error: {error}")
        sys.stdout.flush()
        notice("Waiting for entries.")


def _forecast(folder: Path, jobs: int | None, scheduler: str | None, rejudge: Collection[str]) -> None:
    from ...harness.arena import open_arena
    from ...harness.machines import open_machines
    from ...harness.rounds.run import forecast_round
    from ..terminal import notice, print_table

    def span(seconds: float) -> timedelta:
        return timedelta(seconds=round(seconds))

    arena = open_arena(folder)
    with open_machines(arena.settings.limits, jobs, scheduler, notice) as machines:
        forecast = forecast_round(arena, machines.slots, notice, rejudge)
    if rows := [(name, count, span(forecast.seconds[name])) for name, count in sorted(forecast.jobs.items())]:
        print_table("To run", ("entry", "jobs", "at most"), rows, ("jobs", "at most"))
    if forecast.not_playing:
        print_table("Not playing", ("entry", "why"), forecast.not_playing.items())
    print(
        f"At most {sum(forecast.jobs.values())} jobs, {forecast.slots} at a time, in at most {span(forecast.longest)}. "
        f"{forecast.reused} are done already."
    )
