"""The opponents that all entries of one track face, with their weights."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .payoffs import Payoffs, Side

GRAIN = 2**20  # points are counted in whole parts of this size, so that equal scores are exactly equal


@dataclass(frozen=True)
class Field:
    side: Side
    entries: list[int]  # of the track, as places in `side`
    opponents: list[int]  # as places in the other side
    teams: list[str]  # of the opponents
    weights: list[int]
    borrows: bool

    @cached_property
    def points(self) -> NDArray[Any]:
        """[entry, opponent], in grains. They are Python's integers, which can't overflow."""
        points = np.zeros((len(self.side.players), len(self.opponents)), object)
        for entry in self.entries:
            points[entry] = np.rint(GRAIN * self.pay(entry).sum(axis=1, dtype=float)).astype(np.int64)
        return points

    def pay(self, entry: int) -> NDArray[Any]:
        """[opponent, image]"""
        return np.asarray(self.side.pay[entry][self.opponents])

    def team_of(self, entry: int) -> str:
        return self.side.players[entry].team

    def to_borrow(self, entry: int) -> list[int]:
        """Its own team's opponents. An entry that doesn't count has met nobody, so its results need no stand-in."""
        if not (self.borrows and self.side.counts[entry]):
            return []
        return self.of_team.get(self.team_of(entry), [])

    def has_results(self, entry: int) -> bool:
        played = self.side.played[entry, self.opponents]
        played[self.to_borrow(entry)] = True
        return self.side.has_run[entry] and bool(played.all())

    @cached_property
    def of_team(self) -> dict[str, list[int]]:
        """Places among the opponents."""
        places: dict[str, list[int]] = {}
        for place, team in enumerate(self.teams):
            places.setdefault(team, []).append(place)
        return places


def field_of(payoffs: Payoffs, side: Side, other: Side, entries: list[int]) -> Field:
    present = {side.players[entry].team for entry in entries if side.counts[entry]}
    opponents = [
        place
        for place, player in enumerate(other.players)
        if other.counts[place] and player.is_on_panel and not (payoffs.borrows and present == {player.team})
    ]
    teams = [other.players[place].team for place in opponents]
    sizes = Counter(teams)
    whole = math.lcm(*sizes.values())
    weights = [whole // sizes[team] if payoffs.weighs_teams else 1 for team in teams]
    return Field(side, entries, opponents, teams, weights, payoffs.borrows)
