"""advarena run"""

import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Annotated

import typer

from ....harness.common.errors import ArenaError, HarnessError
from ..options import ArenaFolder, Jobs

if TYPE_CHECKING:
    from ....harness.rounds.beginning import Wishes


def run(
    folder: ArenaFolder = Path(),
    jobs: Jobs = None,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Keep the round under this name.")] = None,
    rejudge: Annotated[list[str] | None, typer.Option(metavar="ENTRY", help="Run its jobs again.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List the jobs and the longest they can take.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Go on, and play entries as they arrive.")] = False,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run the jobs on a Dask cluster.")] = None,
) -> None:
    """Play a round: run the jobs that have no result yet, and print the standings."""
    from ....harness.rounds.beginning import Wishes

    if watch and name is not None:
        raise ArenaError("--watch plays many rounds, so it takes no --name. Stop it, and run once with the name.")
    (_forecast if dry_run else _watch if watch else play)(folder, Wishes(name, rejudge or ()), jobs, scheduler)


def play(folder: Path, wishes: Wishes, jobs: int | None, scheduler: str | None) -> None:
    from ....harness.arena import open_arena
    from ....harness.rounds.playing import play_round
    from ....harness.scheduling.schedule import Progress
    from ....harness.scoring.verdicts import provisional_notice, statuses
    from ..score_tables import print_heading, print_standings, print_statuses
    from ..terminal import notice, progress

    def show(now: Progress) -> None:
        update(now.done, now.total, now.seconds_left, ", ".join(now.running))

    arena = open_arena(folder)
    with progress("jobs") as update:
        played = play_round(arena, wishes, jobs, scheduler, notice, show)
    notice(f"Ran {played.ran} jobs and reused {played.reused}.")

    print_heading(played.matches)
    print_standings(played.standings)
    if failed := [status for status in statuses(played.matches) if status.verdict != "ok"]:
        print_statuses("Entries that failed or did not play (see `advarena logs ENTRY`)", failed)
    if provisional := provisional_notice(played.matches):
        notice(f"{provisional} The tables in {arena.results} move only when a round has finished.")
    else:
        notice(f"The tables are in {arena.results}, and the report is {(arena.results / 'report/index.html').as_uri()}")
    played.raise_our_faults()


def _watch(folder: Path, wishes: Wishes, jobs: int | None, scheduler: str | None) -> None:
    from ....harness.arena import open_arena
    from ....harness.rounds.watching import arrivals
    from ..terminal import notice

    arena = open_arena(folder)
    notice(f"Watching {arena.submissions}. Ctrl-C stops.")
    failed = Event()
    for arrived in arrivals(arena.root, failed.is_set):
        try:
            play(folder, replace(wishes, arrived=arrived), jobs, scheduler)
            failed.clear()
            wishes = replace(wishes, rejudge=())
        except (ArenaError, HarnessError, OSError) as error:
            failed.set()
            notice(f"error: {error}")
        sys.stdout.flush()
        notice("Waiting for entries.")


def _forecast(folder: Path, wishes: Wishes, jobs: int | None, scheduler: str | None) -> None:
    from ....harness.arena import open_arena
    from ....harness.rounds.playing import forecast_round
    from ..terminal import notice, print_table

    record, forecast = forecast_round(open_arena(folder), wishes, jobs, scheduler, notice)
    rows = [(name, count, timedelta(seconds=round(forecast.seconds[name]))) for name, count in forecast.jobs.items()]
    if rows:
        print_table("To run", ("entry", "jobs", "at most"), sorted(rows), ("jobs", "at most"))
    not_playing = [(player.name, f"{player.verdict}: {player.detail}") for player in record.players if player.verdict]
    if not_playing := not_playing + [(player.name, player.detail) for player in record.benched]:
        print_table("Not playing", ("entry", "why"), not_playing)
    print(forecast)
