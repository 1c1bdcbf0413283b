"""The private part of an entry's page: its jobs and their logs."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from ..common.text import printable
from ..scoring.advice import advise_entry
from ..scoring.matches import Matches
from ..scoring.verdicts import describe_job, status_of
from ..store import Blobs, Play, Player
from .site import Site


def entry_details(
    matches: Matches, players: Iterable[Player], site: Site, blobs: Blobs, may_read: Callable[[Play], bool]
) -> list[tuple[str, str]]:
    """Each entry's name and data file."""

    def log(name: str) -> str:
        def text() -> str:
            return json.dumps(printable(blobs.read_log(name), keep="\n\t"))

        return site.data_by_key(f"log {name}", text)

    def job(play: Play) -> dict[str, Any]:
        result = play.result
        row: dict[str, Any] = {"job": describe_job(play, matches.record.sources), "verdict": result.verdict}
        row |= {"seconds": round(result.seconds, 2), "limit": result.seconds_allowed}
        if not may_read(play):
            return row | {"detail": "withheld, since this job saw a rival's images" if result.log else ""}
        return row | {"detail": result.detail, "log": log(result.log) if result.log and blobs.has(result.log) else None}

    def details(player: Player) -> str:
        plays = matches.plays_of[player.name]
        status = status_of(matches, player, [play for play in plays if may_read(play)])
        about = {"detail": status.detail, "advice": advise_entry(player, plays, blobs, may_read)}
        return site.data(about | {"digest": player.digest, "jobs": [job(play) for play in plays]})

    return [(player.name, details(player)) for player in players]
