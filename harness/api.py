"""Rounds from Python. Rows are flat dicts, which `pandas.DataFrame` takes as they are."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .arena import open_arena
from .common.errors import ArenaError, HarnessError
from .game import TRACKS
from .rounds.beginning import Wishes
from .rounds.playing import play_round
from .rounds.showing import list_rounds, open_round
from .scoring.inspection import image_rows
from .scoring.matches import Matches
from .scoring.selection import standings_of
from .scoring.standings import Row
from .scoring.verdicts import statuses
from .store import Kind

__all__ = ["ArenaError", "HarnessError", "images", "matchups", "rounds", "run", "scores", "verdicts"]

Rows = list[dict[str, Any]]
Names = str | Sequence[str]
Which = str | int | None  # a round's name or number; by default the latest


def run(
    arena: str | Path = ".",
    *,
    jobs: int | None = None,
    rejudge: Names = (),
    scheduler: str | None = None,
    name: str | None = None,
) -> Rows:
    """Do what `advarena run` does, silently, and return `scores`."""
    played = play_round(open_arena(arena), Wishes(name, _several(rejudge)), jobs, scheduler)
    played.raise_our_faults()
    return _score_rows(played.standings.entries, played.matches)


def rounds(arena: str | Path = ".") -> Rows:
    """The rows of `advarena rounds --json`."""
    return list_rounds(open_arena(arena))


def scores(
    arena: str | Path = ".",
    *,
    teams: bool = False,
    attack: Names = (),
    defense: Names = (),
    epsilon: int | Sequence[int] = (),
    round: Which = None,
) -> Rows:
    """A row for each entry, or team, in each track. Filters score that part of the round as if it were the whole."""
    matches = _stored(arena, round)
    tables = standings_of(matches, _several(attack), _several(defense), _several(epsilon))
    return _score_rows(tables.teams if teams else tables.entries, matches)


def matchups(arena: str | Path = ".", *, epsilon: int | Sequence[int] = (), round: Which = None) -> Rows:
    """A row for each attack and defense: the share of images that each won, and what it borrowed in place of that."""
    tracks = standings_of(_stored(arena, round), epsilons=_several(epsilon)).entries
    rows = [(kind, row) for kind, ranking in tracks.items() for row in ranking]
    defenses = [row for kind, row in rows if not TRACKS[kind].is_attack]
    return [
        {"kind": kind, "attack": attack.entry, "defense": defense.entry}
        | {"attack_rate": attack.against[defense.entry], "defense_rate": defense.against[attack.entry]}
        | {
            "attack_borrowed": attack.borrowed.get(defense.entry),
            "defense_borrowed": defense.borrowed.get(attack.entry),
        }
        for kind, attack in rows
        if TRACKS[kind].is_attack
        for defense in defenses
    ]


def images(
    arena: str | Path = ".",
    *,
    attack: Names = (),
    defense: Names = (),
    image: str | None = None,
    outcome: str | None = None,
    round: Which = None,
) -> Rows:
    """The rows of `advarena inspect --csv`."""
    rows = image_rows(_stored(arena, round), _several(attack or ()), _several(defense or ()), image, outcome)
    return [row._asdict() for row in rows]


def verdicts(arena: str | Path = ".", *, round: Which = None) -> Rows:
    """The rows of `advarena status --json`, for the entries of that round."""
    return [asdict(status) for status in statuses(_stored(arena, round))]


def _score_rows(tables: dict[Kind, list[Row]], matches: Matches) -> Rows:
    return [
        {"kind": kind}
        | {name: value for name, value in vars(row).items() if not isinstance(value, dict)}
        | {"borrowed": len(row.borrowed), "provisional": matches.is_provisional}
        | {f"epsilon_{epsilon}": score for epsilon, score in row.by_epsilon.items()}
        for kind, rows in tables.items()
        for row in rows
    ]


def _stored(arena: str | Path, which: Which) -> Matches:
    shown = open_round(open_arena(arena), which)
    if shown.notices:
        warnings.warn(" ".join(shown.notices), stacklevel=3)
    return shown.require_matches()


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not hasattr(given, "__iter__") else list(given)
