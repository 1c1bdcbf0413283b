"""Scoring a round, or a part of it as if that were the whole."""

from collections.abc import Collection
from dataclasses import replace

from ..common.errors import ArenaError
from ..entries.names import look_up_all
from ..store import Epsilon
from .matches import Matches
from .payoffs import payoffs_of
from .standings import Standings, standings


def standings_of(
    matches: Matches, attacks: Collection[str] = (), defenses: Collection[str] = (), epsilons: Collection[Epsilon] = ()
) -> Standings:
    """An empty filter lets everything through."""
    known = sorted(set(matches.record.sources.epsilons))
    if unknown := set(epsilons) - set(known):
        raise ArenaError(f"no image has epsilon {min(unknown)}; this round has {', '.join(map(str, known))}")
    if attacks or defenses:
        kept: set[str] = set()
        for wanted, players, what in ((attacks, matches.attacks, "attack"), (defenses, matches.defenses, "defense")):
            names = [player.name for player in players]
            kept |= look_up_all(wanted, names, what) if wanted else set(names)
        players = [player for player in matches.record.players if player.name in kept]
        matches = replace(matches, record=matches.record.model_copy(update={"players": players}))
    return standings(payoffs_of(matches, epsilons))
