"""Each entry's worst verdict, and why."""

from collections import defaultdict
from dataclasses import dataclass
from typing import get_args

from ..store import CLEAN, Kind, Play, Player, Sources, Verdict
from .matches import Matches

SEVERITY = get_args(Verdict)


@dataclass(frozen=True)
class Status:
    entry: str
    kind: Kind | None
    verdict: Verdict | None  # None until one of its jobs has ended
    detail: str


def statuses(matches: Matches) -> list[Status]:
    plays = defaultdict(list)
    for play in matches.plays:
        plays[play.entry].append(play)
    return [_status(matches, player, plays[player.name]) for player in matches.record.players]


def is_waiting(matches: Matches, player: Player) -> bool:
    """Whether some job of this entry has no result yet."""
    if not matches.has_run(player):
        return True
    return player.kind == "defense" and not all(matches.is_decided(attack, player) for attack in matches.attacks)


def describe_job(play: Play, sources: Sources) -> str:
    if not play.opponent:
        return f"batch {play.part + 1} of {len(sources.batches)}, epsilon {sources.batches[play.part].epsilon}"
    part = f", part {play.part + 1} of {len(sources.parts)}" if len(sources.parts) > 1 else ""
    return ("clean images" if play.opponent == CLEAN else f"images of {play.opponent}") + part


def _status(matches: Matches, player: Player, plays: list[Play]) -> Status:
    if player.verdict or not plays:
        return Status(player.name, player.kind, player.verdict, player.detail if player.verdict else "not run yet")
    worst = max(plays, key=lambda play: SEVERITY.index(play.result.verdict))
    notes = []
    if failed := sum(play.result.verdict != "ok" for play in plays):
        job = describe_job(worst, matches.record.sources)
        notes.append(f"{worst.result.detail} [{job}; {failed} of {len(plays)} jobs failed]")
    if player.kind == "defense" and matches.is_out(player):
        notes.append("it failed on the clean images, so it played no further")
    if clipped := sum(play.result.clipped for play in plays):
        notes.append(f"{clipped:,} images clipped to the budget")
    if resized := sum(play.result.resized for play in plays):
        notes.append(f"{resized:,} images resized")
    if is_waiting(matches, player):
        notes.append("some jobs have no result yet")
    return Status(player.name, player.kind, worst.result.verdict, "; ".join(filter(None, [*notes, player.detail])))
