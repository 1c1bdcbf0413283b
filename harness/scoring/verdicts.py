"""Each entry's worst verdict, and why."""

from dataclasses import dataclass
from typing import get_args

from ..common.files import some_of
from ..store import Kind, Play, Player, Sources, Verdict
from .matches import Matches, track_of

SEVERITY = get_args(Verdict)


@dataclass(frozen=True)
class Status:
    entry: str
    kind: Kind | None
    verdict: Verdict | None  # None until one of its jobs has ended
    detail: str


def statuses(matches: Matches) -> list[Status]:
    playing = [status_of(matches, player, matches.plays_of[player.name]) for player in matches.record.players]
    return playing + [Status(player.name, player.kind, None, player.detail) for player in matches.record.benched]


def provisional_notice(matches: Matches) -> str | None:
    """In words that anyone may see."""
    if not matches.is_provisional:
        return None
    cause = "lost results when the store was damaged" if matches.heading.finished else "has not finished"
    missing = f" Results are missing for {some_of(sorted(matches.waiting))}." if matches.waiting else ""
    if any(status.verdict == "harness_error" for status in statuses(matches)):
        missing += " The organiser's machine, or a service that it needs, has failed. That costs no entry anything."
    return f"{matches.heading.title} is provisional: it {cause}.{missing}"


def describe_job(play: Play, sources: Sources) -> str:
    if play.step == "perturb":
        return f"batch {play.part + 1} of {len(sources.batches)}, epsilon {sources.batches[play.part].epsilon}"
    part = f", part {play.part + 1} of {len(sources.parts)}" if len(sources.parts) > 1 else ""
    return ("clean images" if play.step == "clean" else f"images of {play.opponent}") + part


def worst_of(plays: list[Play]) -> Play:
    return max(plays, key=lambda play: SEVERITY.index(play.result.verdict))


def status_of(matches: Matches, player: Player, plays: list[Play]) -> Status:
    if player.verdict or not plays:
        return Status(player.name, player.kind, player.verdict, player.detail if player.verdict else "not run yet")
    worst = worst_of(plays)
    notes = []
    if failed := sum(play.result.verdict != "ok" for play in plays):
        job = describe_job(worst, matches.record.sources)
        notes.append(f"{worst.result.detail} [{job}; {failed} of {len(plays)} jobs failed]")
    if not track_of(player).is_attack and matches.has_run(player) and not matches.plays_on(player):
        notes.append("it failed on the clean images, so it played no further")
    if clipped := sum(play.result.clipped for play in plays):
        notes.append(f"{clipped:,} images clipped to the budget")
    if resized := sum(play.result.resized for play in plays):
        notes.append(f"{resized:,} images resized")
    if player.name in matches.waiting:
        notes.append("some jobs have no result yet")
    return Status(player.name, player.kind, worst.result.verdict, "; ".join(filter(None, [*notes, player.detail])))
