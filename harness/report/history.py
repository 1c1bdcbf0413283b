"""How ranks moved from round to round."""

from typing import Any

from ..game import TRACKS
from ..scoring.history import History
from ..scoring.standings import Standings
from ..store import Heading


def rank_history(earlier: History, heading: Heading, standings: Standings) -> dict[str, Any]:
    """For each row of today's tables, its rank in each round. Those who have left are not named."""
    rounds = [*earlier, (heading, standings.places())]
    of_entries = [{(place.kind, place.entry): place.rank for place in places} for _, places in rounds]
    of_teams = [{(p.kind, p.team): p.team_rank for p in places if p.team_rank} for _, places in rounds]
    return {
        "rounds": [{"title": one.name or f"Round {one.number}", "date": one.date} for one, _ in rounds],
        "tracks": {
            kind: [[ranks.get((kind, row.entry)) for ranks in of_entries] for row in standings.entries[kind]]
            for kind in TRACKS
        },
        "teams": {
            kind: [[ranks.get((kind, row.team)) for ranks in of_teams] for row in standings.teams[kind]]
            for kind in TRACKS
        },
    }
