"""What each audience gets. A site holds only what its readers may see; nothing is merely hidden by the page."""

import re
from pathlib import Path
from typing import Any

from ..hashing import digest
from ..names import look_up
from ..scoring.matches import Matches
from ..scoring.standings import Standings
from ..store import CLEAN, Blobs, Play
from .entries import entry_details
from .pictures import attack_details, source_details
from .site import open_site
from .summary import public_summary


def write_reports(
    matches: Matches, standings: Standings, blobs: Blobs, results: Path, *, notices: list[str], with_images: bool
) -> Path:
    """The organiser's site and the public one. Returns the first page of the organiser's."""
    summary = public_summary(matches, standings)
    with open_site(results / "public", is_private=False) as site:
        site.finish(summary | {"audience": "public"})
    with open_site(results / "report", is_private=True) as site:
        shown = blobs if with_images else None
        private: dict[str, Any] = {
            "audience": "organiser",
            "notices": notices,
            "benched": list(matches.benched.items()),
            "sources": site.data(source_details(matches)),
            "attacks": [[name, site.data(attack_details(matches, name, site, shown))] for name in matches.has_image],
            "details": entry_details(matches, matches.record.players, site, blobs, lambda play: True),
        }
        site.finish(summary | private)
    return results / "report" / "index.html"


def write_team_report(matches: Matches, standings: Standings, blobs: Blobs, results: Path, wanted: str) -> Path:
    """The public site, with the team's own verdicts and logs."""
    players = matches.record.players
    team = look_up(wanted, sorted({player.team for player in [*players, *matches.record.benched]}), "team")
    own = [player for player in players if player.team == team]
    harmless = {"", CLEAN, *(player.name for player in own)}

    def may_read(play: Play) -> bool:
        return play.opponent in harmless  # a defense can print a rival's images into its log

    plain = re.sub(r"[^\w-]", "_", team)[:60]
    folder = results / "teams" / (plain if plain == team else f"{plain}-{digest(team)[:8]}")
    benched = [[p.name, matches.benched[p.name]] for p in matches.record.benched if p.team == team]
    with open_site(folder, is_private=True) as site:
        details = entry_details(matches, own, site, blobs, may_read)
        private = {"audience": "team", "team": team, "details": details, "benched": benched}
        site.finish(public_summary(matches, standings) | private)
    return folder / "index.html"
