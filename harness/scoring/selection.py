"""Scoring a part of a round, as if it were the whole."""

from collections.abc import Collection
from dataclasses import replace

from ..errors import ArenaError
from ..names import look_up_all
from .matches import Matches
from .standings import Standings, standings


def selected_standings(
    matches: Matches, attacks: Collection[str] = (), defenses: Collection[str] = (), epsilons: Collection[int] = ()
) -> Standings:
    """An empty filter lets everything through."""
    known = sorted(set(matches.record.sources.epsilons))
    if unknown := set(epsilons) - set(known):
        raise ArenaError(f"no image has epsilon {min(unknown)}; this round has {', '.join(map(str, known))}")
    kept: set[str] = set()
    for wanted, players, what in ((attacks, matches.attacks, "attack"), (defenses, matches.defenses, "defense")):
        names = [player.name for player in players]
        kept |= look_up_all(wanted, names, what) if wanted else set(names)
    record = matches.record.model_copy(update={"players": [p for p in matches.record.players if p.name in kept]})
    return standings(replace(matches, record=record), epsilons)
