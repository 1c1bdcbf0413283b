"""Filling results/ from the store."""

from dataclasses import dataclass
from pathlib import Path

from .arena import Arena
from .errors import HarnessError
from .report import write_reports
from .scoring.export import write_results
from .scoring.snapshot import Snapshot
from .scoring.standings import Standings, standings
from .scoring.verdicts import Status, statuses


@dataclass(frozen=True)
class Published:
    standings: Standings
    statuses: list[Status]
    report: Path

    def raise_our_faults(self) -> None:
        if any(status.verdict == "harness_error" for status in self.statuses):
            raise HarnessError("some jobs failed through no fault of their entries; the next run tries them again")


def publish(arena: Arena, snapshot: Snapshot) -> Published:
    matches = snapshot.require_matches()
    tables = standings(matches)
    write_results(matches, tables, arena.results)
    report = write_reports(
        matches,
        tables,
        snapshot.blobs,
        arena.results,
        notices=snapshot.notices,
        with_images=arena.settings.report_images,
    )
    return Published(tables, statuses(matches), report)
