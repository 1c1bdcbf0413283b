"""The first page's data, which anyone may see. It holds no label, no image and no word that an entry wrote."""

import math
from typing import Any

from ..game import THREATS, TRACKS
from ..scoring.history import History
from ..scoring.matches import Matches
from ..scoring.standings import Row, Standings
from ..scoring.verdicts import provisional_notice, statuses
from ..store import Play
from .history import rank_history


def public_summary(matches: Matches, standings: Standings, earlier: History) -> dict[str, Any]:
    """Names are never keys: in JavaScript some keys, such as __proto__, mean something."""
    record, threat = matches.record, THREATS[matches.record.rules.norm]
    verdicts = {status.entry: status.verdict for status in statuses(matches)}
    entries = [
        {"name": player.name, "team": player.team, "kind": player.kind, "verdict": verdicts[player.name]}
        | {"onPanel": player.is_on_panel}
        | _time_used(matches.plays_of[player.name])
        for player in record.players
    ]
    return {
        "heading": str(matches.heading),
        "provisional": provisional_notice(matches),
        "dataset": record.sources.dataset,
        "images": len(record.sources.ids),
        "epsilons": sorted(set(record.sources.epsilons)),
        "threat": {"title": threat.TITLE, "unit": threat.UNIT},
        "kinds": [
            {"kind": kind, "title": track.title, "point": track.point, "opponents": standings.opponents[kind]}
            | {"isAttack": track.is_attack, "isTargeted": track.is_targeted}
            for kind, track in TRACKS.items()
        ],
        "entries": entries,
        "tracks": {kind: [_row(row) for row in rows] for kind, rows in standings.entries.items()},
        "teams": {kind: [_row(row) | {"against": []} for row in rows] for kind, rows in standings.teams.items()},
        "history": rank_history(earlier, matches.heading, standings),
    }


def _row(row: Row) -> dict[str, Any]:
    # `against` is in the order of the other side's entries. Rounding up could cross a half, which cutting can't.
    against = [rate and math.floor(1e5 * rate + 1e-7) / 1e5 for rate in row.against.values()]
    pairs = {name: list(getattr(row, name).items()) for name in ("borrowed", "borrowed_from")}
    return vars(row) | {"against": against} | pairs


def _time_used(plays: list[Play]) -> dict[str, float]:
    """Of the job that came closest to its limit."""
    timed = [play.result for play in plays if play.result.seconds_allowed]
    slowest = max(timed, key=lambda result: result.seconds / result.seconds_allowed, default=None)
    return {"seconds": round(slowest.seconds, 1), "limit": slowest.seconds_allowed} if slowest else {}
