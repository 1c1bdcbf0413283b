"""The organiser's say in who plays: exclusions, a cap on each team's entries, the panel and the baselines' ranks."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase

from ..arena.settings import Settings
from ..common.errors import ArenaError
from ..store import Player
from .discovery import BASELINES, without_suffix


def is_meant(wanted: str, name: str) -> bool:
    """An entry's name, a folder above it such as its team, or a pattern with * and ?."""
    wanted = wanted.rstrip("/")
    return wanted in (name, without_suffix(name)) or name.startswith(f"{wanted}/") or fnmatchcase(name, wanted)


def is_excluded(name: str, settings: Settings) -> bool:
    return any(is_meant(wanted, name) for wanted in settings.exclude)


def check_exclusions(names: list[str], settings: Settings, notify: Callable[[str], None]) -> None:
    """A slip of the pen must not let an entry play. One that was deleted since is no reason to stop."""
    spellings = sorted({spelling for name in names for spelling in (name, name.partition("/")[0])})
    for wanted in (one for one in settings.exclude if not any(is_meant(one, name) for name in names)):
        alike = [name for name in spellings if name.lower() == wanted.lower()]
        if close := alike or difflib.get_close_matches(wanted, spellings, 1, cutoff=0.8):
            raise ArenaError(f"`exclude` has {wanted!r}, which is no entry; try {close[0]}, or take it out")
        notify(f"`exclude` has {wanted!r}, which matches no entry.")


def split_roster(players: Iterable[Player], settings: Settings) -> tuple[list[Player], list[Player]]:
    """Those who play, and the others with the reason. Under a cap, the first names in each track play."""
    playing, benched, cap = [], [], settings.entries_per_team
    counts: Counter[tuple[str, str | None]] = Counter()
    for player in sorted(players, key=lambda player: player.name):
        if is_excluded(player.name, settings):
            benched.append(player.model_copy(update={"detail": "excluded in arena.toml"}))
            continue
        takes_a_place = player.verdict != "invalid" and player.kind is not None
        counts[player.team, player.kind] += takes_a_place
        if cap and takes_a_place and counts[player.team, player.kind] > cap:
            why = f"not played: a team may have {cap} in each track, and the first by name play"
            benched.append(player.model_copy(update={"detail": why}))
        else:
            is_on_panel = not settings.panel or any(is_meant(wanted, player.name) for wanted in settings.panel)
            is_ranked = settings.rank_baselines or not player.name.startswith(f"{BASELINES}/")
            playing.append(player.model_copy(update={"is_on_panel": is_on_panel, "is_ranked": is_ranked}))
    return playing, benched
