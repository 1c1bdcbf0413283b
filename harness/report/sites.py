"""What each audience gets. A site holds only what its readers may see; nothing is merely hidden by the page."""

from pathlib import Path
from typing import Any

from ..scoring.inspection import attacks_by_name
from ..scoring.matches import Matches
from ..store import Blobs, Play
from .entries import entry_details
from .pictures import attack_details, source_details
from .site import Site

Summary = dict[str, Any]


def write_public_site(folder: Path, summary: Summary) -> None:
    """A provisional round's tables are for nobody outside, so that site says only what the state is."""
    if summary["provisional"]:
        nothing: dict[str, list[object]] = {kind: [] for kind in summary["tracks"]}
        summary = summary | {"isWithheld": True, "entries": [], "tracks": nothing, "teams": nothing}
        summary |= {"kinds": [], "history": {"rounds": []}}
    Site(folder, is_private=False).finish(summary | {"audience": "public"})


def write_organisers_site(
    folder: Path, summary: Summary, matches: Matches, blobs: Blobs, *, notices: list[str], with_images: bool
) -> None:
    site, shown = Site(folder, is_private=True), blobs if with_images else None
    attacks = attacks_by_name(matches).items()
    private = {
        "audience": "organiser",
        "notices": notices,
        "benched": [[player.name, player.detail] for player in matches.record.benched],
        "sources": site.data(source_details(matches)),
        "attacks": [[name, site.data(attack_details(matches, attack, site, shown))] for name, attack in attacks],
        "details": entry_details(matches, matches.record.players, site, blobs, lambda play: True),
    }
    site.finish(summary | private)


def write_team_site(folder: Path, summary: Summary, matches: Matches, blobs: Blobs, team: str) -> None:
    """The standings, with the team's own verdicts and logs."""
    own = [player for player in matches.record.players if player.team == team]
    harmless = {None, *(player.name for player in own)}

    def may_read(play: Play) -> bool:
        return play.opponent in harmless  # a defense can print a rival's images into its log

    site = Site(folder, is_private=True)
    benched = [[player.name, player.detail] for player in matches.record.benched if player.team == team]
    details = entry_details(matches, own, site, blobs, may_read)
    notices = [] if own or benched else ["This team has no entry in this round."]
    site.finish(
        summary | {"audience": "team", "team": team, "details": details, "benched": benched, "notices": notices}
    )
