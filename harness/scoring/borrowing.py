"""Whose results stand in for an entry's against its own team: those of its nearest rivals.

Nothing here reads a matchup within a team, so nothing that a team does there can move a score.
"""

import math
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .field import Field

Shares = dict[int, Fraction]  # by rival, adding up to 1


class Loan(NamedTuple):
    shares: Shares  # empty while no rival has its results
    is_blind: bool = False  # there was no third party to compare the entry with any rival on


class Lenders:
    def __init__(self, field: Field) -> None:
        self.field = field
        self.entries = [entry for entry in field.entries if field.side.counts[entry] and field.has_results(entry)]

    def loan_to(self, entry: int) -> Loan:
        field, identities = self.field, self.field.side.identities
        rivals = [rival for rival in self.entries if field.team_of(rival) != field.team_of(entry)]
        leads = self._leads(entry, rivals)
        # A copy goes before a rival that merely has the same results so far, or the two copies could score apart.
        if copies := [rival for rival in rivals if identities[rival] == identities[entry]]:
            return Loan(_evenly(copies), is_blind=not leads and len(copies) < len(rivals))
        if not leads:
            return Loan(_evenly(rivals), is_blind=bool(rivals))
        if alike := [rival for rival, lead in leads.items() if not lead and self._are_alike(entry, rival)]:
            return Loan(_evenly(alike))
        return Loan(_interpolated(leads))

    def _leads(self, entry: int, rivals: list[int]) -> dict[int, int]:
        """Each rival's lead against the opponents of neither team, on one scale. Without such, a rival has none."""
        team_of, totals, all_teams = self.field.team_of, self._by_team, len(self.field.of_team)
        ours, own_team = totals[entry], team_of(entry)
        scale = math.lcm(*(max(1, all_teams - left_out) for left_out in (0, 1, 2)))
        leads = {}
        for rival in rivals:
            theirs = totals[rival]
            left_out = [team for team in (own_team, team_of(rival)) if team in ours]
            if common := all_teams - len(left_out):
                lead = theirs[None] - ours[None] - sum(theirs[team] - ours[team] for team in left_out)
                leads[rival] = lead * (scale // common)
        return leads

    def _are_alike(self, entry: int, rival: int) -> bool:
        differs = self._fingerprints[entry] != self._fingerprints[rival]
        for one in (entry, rival):
            differs[self.field.of_team.get(self.field.team_of(one), [])] = False
        return not differs.any()

    @cached_property
    def _by_team(self) -> dict[int, dict[str | None, int]]:
        """Each entry's weighted points against each opposing team, and under None against all."""
        totals: dict[int, dict[str | None, int]] = {}
        for entry in self.entries:
            own = totals[entry] = dict.fromkeys(self.field.of_team, 0)
            for team, weight, points in zip(
                self.field.teams, self.field.weights, self.field.points[entry], strict=True
            ):
                own[team] += weight * points
            own[None] = sum(own.values())
        return totals

    @cached_property
    def _fingerprints(self) -> dict[int, NDArray[Any]]:
        """One for each matchup. Where many entries are alike, comparing their images pair by pair would take long."""
        return {entry: np.array([hash(pay.tobytes()) for pay in self.field.pay(entry)]) for entry in self.entries}


def _interpolated(leads: dict[int, int]) -> Shares:
    """At a lead of 0. Equal leads are averaged, and beyond the ends the nearest counts."""
    behind = max((lead for lead in leads.values() if lead <= 0), default=min(leads.values()))
    ahead = min((lead for lead in leads.values() if lead >= 0), default=max(leads.values()))
    weights = {behind: Fraction(1)}
    if ahead != behind:
        weights = {behind: Fraction(ahead, ahead - behind), ahead: Fraction(-behind, ahead - behind)}
    return {
        rival: weight * share
        for nearest, weight in weights.items()
        for rival, share in _evenly([rival for rival, lead in leads.items() if lead == nearest]).items()
    }


def _evenly(rivals: list[int]) -> Shares:
    return dict.fromkeys(rivals, Fraction(1, len(rivals) or 1))
