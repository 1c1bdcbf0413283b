"""advarena run"""

from pathlib import Path

from ...harness.errors import HarnessError
from ..options import ArenaFolder, Jobs


def run(folder: ArenaFolder = Path(), jobs: Jobs = None) -> None:
    """Run the jobs that have no result yet, and print the standings."""
    from ...harness.arena import open_arena
    from ...harness.rounds.run import run_round
    from ...harness.scoring.export import write_results
    from ...harness.scoring.standings import standings
    from ...harness.scoring.verdicts import statuses
    from ..score_tables import print_standings, print_statuses
    from ..stored import open_results
    from ..terminal import notice, progress

    arena = open_arena(folder)
    with progress("jobs") as update:
        summary = run_round(
            arena, jobs, notice, lambda now: update(now.done, now.total, now.seconds_left, ", ".join(now.running))
        )
    notice(f"Ran {summary.ran} jobs and reused {summary.reused}.")

    matches = open_results(folder).require_matches()
    tables = standings(matches)
    write_results(tables, arena.results)
    print_standings(tables)
    failed = [status for status in statuses(matches) if status.verdict != "ok"]
    if failed:
        print_statuses("Entries that failed (see `advarena logs ENTRY`)", failed)
    notice(f"The tables are in {arena.results}")
    if any(status.verdict == "harness_error" for status in failed):
        raise HarnessError("some jobs failed through no fault of their entries; the next run tries them again")
