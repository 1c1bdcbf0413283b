"""Rounds from Python. Rows are flat dicts, which `pandas.DataFrame` takes as they are."""

import warnings
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .arena import open_arena
from .errors import ArenaError, HarnessError
from .machines import open_machines
from .publishing import publish
from .rounds.run import run_round
from .scoring.inspection import image_rows
from .scoring.matches import Matches
from .scoring.selection import selected_standings
from .scoring.snapshot import take_snapshot
from .scoring.verdicts import statuses

__all__ = ["ArenaError", "HarnessError", "images", "matchups", "run", "scores", "verdicts"]

Rows = list[dict[str, Any]]
Names = str | Sequence[str]


def run(arena: str | Path = ".", *, jobs: int | None = None, rejudge: Names = (), scheduler: str | None = None) -> Rows:
    """Do what `advarena run` does, silently, and return `scores`."""
    opened = open_arena(arena)
    with open_machines(opened.settings.limits, jobs, scheduler, lambda message: None) as machines:
        run_round(opened, machines, rejudge=_several(rejudge))
    publish(opened, take_snapshot(opened)).raise_our_faults()
    return scores(arena)


def scores(
    arena: str | Path = ".",
    *,
    teams: bool = False,
    attack: Names = (),
    defense: Names = (),
    epsilon: int | Sequence[int] = (),
) -> Rows:
    """A row for each entry, or team, in each track. Filters score that part of the round as if it were the whole."""
    tables = selected_standings(_stored(arena), _several(attack), _several(defense), _several(epsilon))
    return [
        {"kind": kind}
        | {name: value for name, value in vars(row).items() if not isinstance(value, dict)}
        | {f"epsilon_{epsilon}": score for epsilon, score in row.by_epsilon.items()}
        for kind, rows in (tables.teams if teams else tables.entries).items()
        for row in rows
    ]


def matchups(arena: str | Path = ".", *, epsilon: int | Sequence[int] = ()) -> Rows:
    """A row for each attack and defense, with the share of images that each of the two won."""
    tracks = selected_standings(_stored(arena), epsilons=_several(epsilon)).entries
    return [
        {"kind": kind, "attack": attack.entry, "defense": defense.entry}
        | {"attack_rate": attack.against[defense.entry], "defense_rate": defense.against[attack.entry]}
        for kind in ("attack", "targeted_attack")
        for attack in tracks[kind]
        for defense in tracks["defense"]
    ]


def images(
    arena: str | Path = ".",
    *,
    attack: str | None = None,
    defense: str | None = None,
    image: str | None = None,
    outcome: str | None = None,
) -> Rows:
    """The rows of `advarena inspect --csv`."""
    return [row._asdict() for row in image_rows(_stored(arena), attack, defense, image, outcome)]


def verdicts(arena: str | Path = ".") -> Rows:
    """The rows of `advarena status --json`, for the entries of the last run."""
    return [asdict(status) for status in statuses(_stored(arena))]


def _stored(arena: str | Path) -> Matches:
    snapshot = take_snapshot(open_arena(arena))
    for notice in snapshot.notices:
        warnings.warn(notice, stacklevel=3)
    return snapshot.require_matches()


def _several(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not hasattr(given, "__iter__") else list(given)
