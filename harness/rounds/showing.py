"""Opening a stored round to show it. Whether the arena has moved on since is said beside it, and changes nothing."""

from dataclasses import dataclass
from typing import Any

from ..arena import Arena
from ..common.errors import ArenaError
from ..common.files import is_there, some_of
from ..entries.discovery import Found, discover
from ..entries.roster import is_excluded
from ..publishing.results import published
from ..publishing.tables import heading_as_json
from ..scoring.advice import our_faults
from ..scoring.history import places_in
from ..scoring.matches import Matches
from ..scoring.verdicts import provisional_notice
from ..store import Blobs, Heading, Round, open_store
from .changes import stale_causes
from .naming import find_round


@dataclass(frozen=True)
class Shown:
    matches: Matches | None  # None before the first run
    new_entries: list[str]
    stale: list[str]  # how the arena has moved on, for the organiser's eyes
    blobs: Blobs

    @property
    def notices(self) -> list[str]:
        provisional = provisional_notice(self.matches) if self.matches else None
        return [*filter(None, [provisional]), *self.stale]

    def require_matches(self) -> Matches:
        if self.matches is None:
            raise ArenaError("results are missing: no round has been run here. Start one with `advarena run`.")
        return self.matches


def open_round(arena: Arena, wanted: str | int | None = None, *, to_publish: bool = False) -> Shown:
    """Reads only. Unless one is `wanted`, it is the latest round, or `to_publish` the latest that has finished."""
    with open_store(arena.state) as store:
        with store.at_one_moment():
            headings = store.rounds.headings()
            if wanted is not None:
                return Shown(Matches.read(store, find_round(wanted, headings)), [], [], store.blobs)
            matches = Matches.read(store, published(headings) if to_publish else headings[-1]) if headings else None
        found = discover(arena.submissions) if is_there(arena.submissions) else None  # an archived arena has none
        if matches is None:
            return Shown(None, [item.name for item in found or ()], [], store.blobs)
        stale = [f"Results are stale: {cause}." for cause in stale_causes(arena, store, matches.record, found)]
    if new := _new_entries(arena, matches.record, found or []):
        stale.append(f"Results are stale: they are missing for {some_of(new)}.")
    if stale or not headings[-1].finished:
        stale += filter(None, [our_faults(matches), _what_next(matches.heading, headings)])
    return Shown(matches, new, stale, store.blobs)


def list_rounds(arena: Arena) -> list[dict[str, Any]]:
    """A flat row for each, from the first to the latest."""
    with open_store(arena.state) as store, store.at_one_moment():
        rows = []
        for heading in store.rounds.headings():
            record, places = store.rounds.record(heading.number), places_in(store, heading) if heading.finished else []
            size = {"entries": len(record.players), "images": len(record.sources.ids)}
            leaders = {"leaders": [place.entry for place in places if place.rank == 1]}
            rows.append(heading_as_json(heading) | {"provisional": not heading.finished} | size | leaders)
        return rows


def _new_entries(arena: Arena, record: Round, found: list[Found]) -> list[str]:
    """Those that the round did not read, and the next would."""
    read = {player.name for player in record.players} | {player.name for player in record.benched if player.kind}
    return [item.name for item in found if item.name not in read and not is_excluded(item.name, arena.settings)]


def _what_next(shown: Heading, headings: list[Heading]) -> str:
    if shown != headings[-1]:
        later = headings[-1].number
        return f"This is round {shown.number}. Round {later} has not finished; `--round {later}` shows it."
    if shown.finished:
        return f"This is round {shown.number} as it was played. `advarena run` plays the next."
    last = f", and `--round {headings[-2].number}` shows the last finished one" if len(headings) > 1 else ""
    return f"`advarena run` goes on with it{last}."
