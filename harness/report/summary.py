"""The first page's data, which anyone may see. It holds no label, no image and no word that an entry wrote."""

from typing import Any

from ..scoring.matches import Matches
from ..scoring.standings import Row, Standings
from ..scoring.verdicts import REMEDIES, statuses
from ..store import KINDS, Play


def public_summary(matches: Matches, standings: Standings) -> dict[str, Any]:
    """Names are never keys: in JavaScript some keys, such as __proto__, mean something."""
    record = matches.record
    verdicts = {status.entry: status.verdict for status in statuses(matches)}
    entries = [
        {"name": player.name, "team": player.team, "kind": player.kind, "verdict": verdicts[player.name]}
        | _time_used(matches.plays_of[player.name])
        for player in record.players
    ]
    return {
        "dataset": record.sources.dataset,
        "images": len(record.sources.ids),
        "epsilons": sorted(set(record.sources.epsilons)),
        "countOwnTeam": record.settings.count_own_team,
        "entries": entries,
        "tracks": {kind: [_row(row) for row in standings.entries[kind]] for kind in KINDS},
        "teams": {kind: [_row(row) | {"against": []} for row in standings.teams[kind]] for kind in KINDS},
        "remedies": REMEDIES,
    }


def _row(row: Row) -> dict[str, Any]:
    # `against` is in the order of the other side's entries.
    return vars(row) | {"against": [rate and round(rate, 5) for rate in row.against.values()]}


def _time_used(plays: list[Play]) -> dict[str, float]:
    """Of the job that came closest to its limit."""
    timed = [play.result for play in plays if play.result.seconds_allowed]
    slowest = max(timed, key=lambda result: result.seconds / result.seconds_allowed, default=None)
    return {"seconds": round(slowest.seconds, 1), "limit": slowest.seconds_allowed} if slowest else {}
