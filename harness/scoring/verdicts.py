"""Each entry's worst verdict, and why."""

from dataclasses import dataclass
from typing import get_args

from ..store import CLEAN, Kind, Play, Player, Sources, Verdict
from .matches import Matches

SEVERITY = get_args(Verdict)
REMEDIES: dict[Verdict, str] = {
    "bad_output": "Write one output for each input, under the input's own name: a PNG, or a row such as 000017.png,3.",
    "crashed": "Read the log. The sandbox has no network, and only /code, /tmp and the output folder can be written.",
    "timeout": "Do less for each image, or pace the work by `seconds` in /task.json. Write results as they come.",
    "out_of_memory": "Use smaller batches, or hold one model at a time. Files that a job writes count as memory.",
    "invalid": 'Mend the entry\'s files. At its top it needs a metadata.json with "type" and "entry_point".',
    "harness_error": "This is not the entry's fault and costs it nothing. The next run tries again.",
}


@dataclass(frozen=True)
class Status:
    entry: str
    kind: Kind | None
    verdict: Verdict | None  # None until one of its jobs has ended
    detail: str


def statuses(matches: Matches) -> list[Status]:
    playing = [status_of(matches, player, matches.plays_of[player.name]) for player in matches.record.players]
    return playing + [
        Status(player.name, player.kind, None, matches.benched[player.name]) for player in matches.record.benched
    ]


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


def status_of(matches: Matches, player: Player, plays: list[Play]) -> Status:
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
