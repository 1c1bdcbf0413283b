"""From payoffs to scores and ranks."""

import math
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..game import TRACKS
from ..store import Epsilon, Kind, Place
from .bootstrap import ROUNDING, intervals, is_surely_ahead, resampled_means
from .borrowing import Lenders, Loan
from .field import GRAIN, Field, field_of
from .payoffs import Payoffs, Side

NO_THIRD_PARTY = "no third party to compare the teams on; a baseline would part them"


@dataclass
class Row:
    rank: int | None
    team: str
    entry: str
    points: float = 0
    score: float | None = None
    low: float | None = None
    high: float | None = None
    worst: float | None = None
    worst_per_image: float | None = None
    complete: bool = False  # whether its own jobs let it count as an opponent
    opponents: int = 0  # how many were scored
    clear_of_next: bool | None = None  # whether a paired bootstrap tells it from the next ranked row
    note: str = ""
    clean_accuracy: float | None = None
    by_epsilon: dict[Epsilon, float] = field(default_factory=dict)
    against: dict[str, float | None] = field(default_factory=dict)  # every matchup as it was played, scored or not
    borrowed: dict[str, float] = field(default_factory=dict)  # what is scored instead, against its own team
    borrowed_from: dict[str, float] = field(default_factory=dict)  # each rival's share in that


@dataclass(frozen=True)
class Standings:
    entries: dict[Kind, list[Row]]
    teams: dict[Kind, list[Row]]
    opponents: dict[Kind, list[str]]

    def places(self) -> list[Place]:
        of_teams = {row.entry: row.rank for rows in self.teams.values() for row in rows}
        return [
            Place(kind, row.entry, row.team, row.rank, of_teams.get(row.entry))
            for kind, rows in self.entries.items()
            for row in rows
            if row.rank
        ]


def standings(payoffs: Payoffs) -> Standings:
    entries: dict[Kind, list[Row]] = {}
    opponents, scored, is_ranked = {}, [], set()
    for kind, track in TRACKS.items():
        side, other = (payoffs.attacks, payoffs.defenses)[:: 1 if track.is_attack else -1]
        faced = field_of(payoffs, side, other, [at for at, player in enumerate(side.players) if player.kind == kind])
        entries[kind], opponents[kind] = [], [other.players[place].name for place in faced.opponents]
        lenders = Lenders(faced)
        for entry in faced.entries:
            entries[kind].append(row := _unscored_row(side, other, entry))
            is_ready = faced.has_results(entry)
            loan = lenders.loan_to(entry) if is_ready and faced.to_borrow(entry) else None
            if not is_ready or (loan and not loan.shares):
                row.note = "results are missing"
            elif not faced.opponents:
                row.note = _why_no_opponent(other, "defense" if track.is_attack else "attack")
            else:
                scored.append((row, _score(row, faced, entry, loan, opponents[kind], payoffs.epsilons)))
                if side.players[entry].is_ranked:
                    is_ranked.add(row.entry)
                else:
                    row.note = "; ".join(filter(None, ("a baseline, not ranked", row.note)))

    resamples = {name: means for name, means in _add_intervals(scored, payoffs.seed).items() if name in is_ranked}
    entries = {kind: _ranked(rows, resamples) for kind, rows in entries.items()}
    best = {kind: {row.team: row for row in reversed(rows)} for kind, rows in entries.items()}
    return Standings(entries, {kind: _ranked(list(rows.values()), resamples) for kind, rows in best.items()}, opponents)


def _unscored_row(side: Side, other: Side, entry: int) -> Row:
    player = side.players[entry]
    rates = side.pay[entry].mean(axis=1, dtype=float).tolist()
    met = zip(other.players, rates, side.played[entry].tolist(), strict=True)
    against = {opponent.name: rate if is_played else None for opponent, rate, is_played in met}
    clean = side.clean_accuracies[entry]
    return Row(None, player.team, player.name, complete=side.counts[entry], clean_accuracy=clean, against=against)


def _why_no_opponent(other: Side, what: str) -> str:
    counting = [player for player, counts in zip(other.players, other.counts, strict=True) if counts]
    if not counting:
        return f"no opponent: there is no {what} that counts"
    if not any(player.is_on_panel for player in counting):
        return f"no opponent: the panel has no {what} that counts"
    return f"no opponent: no {what} has met another team in this track"


def _score(
    row: Row, faced: Field, entry: int, loan: Loan | None, names: list[str], epsilons: NDArray[Any]
) -> NDArray[np.float64]:
    """Fills in the row's figures, and returns what each image adds to its score."""
    points, pay, full_marks = faced.points[entry].tolist(), faced.pay(entry).astype(float), GRAIN * len(epsilons)
    if loan:
        for own in faced.to_borrow(entry):
            points[own] = sum(share * faced.points[rival, own] for rival, share in loan.shares.items())
            theirs = faced.side.pay[list(loan.shares), faced.opponents[own]]
            pay[own] = np.array(list(loan.shares.values()), float) @ theirs
            row.borrowed[names[own]] = float(points[own] / full_marks)
        row.borrowed_from = {faced.side.players[rival].name: float(share) for rival, share in loan.shares.items()}
        row.note = NO_THIRD_PARTY if loan.is_blind else ""

    total, weights = Fraction(sum(points), GRAIN), faced.weights
    row.points, row.opponents = int(total) if total.denominator == 1 else round(float(total), 2), len(points)
    # From exact fractions, so that equal scores are equal and share a rank.
    row.score = float(Fraction(sum(w * p for w, p in zip(weights, points, strict=True)), sum(weights) * full_marks))
    row.worst = float(Fraction(min(points), full_marks))
    row.worst_per_image = round(float(pay.min(axis=0).mean()), 12)
    whole = sum(weights)
    per_image: NDArray[np.float64] = np.array([weight / whole for weight in weights]) @ pay
    row.by_epsilon = {e: round(float(per_image[epsilons == e].mean()), 12) for e in np.unique(epsilons).tolist()}
    return per_image


def _add_intervals(scored: list[tuple[Row, NDArray[np.float64]]], seed: int) -> dict[str, NDArray[np.float64]]:
    """Returns each entry's resampled scores."""
    if not scored:
        return {}
    means = resampled_means(np.stack([per_image for _, per_image in scored]), seed)
    for (row, _), bounds in zip(scored, intervals(means).tolist(), strict=True):
        assert row.score is not None
        # A bound that only the matrix product's rounding parts from the score is the score.
        row.low, row.high = (
            row.score if math.isclose(b, row.score, abs_tol=ROUNDING) else round(b, 12) for b in bounds
        )
    return {row.entry: own for (row, _), own in zip(scored, means, strict=True)}


def _ranked(rows: list[Row], resamples: dict[str, NDArray[np.float64]]) -> list[Row]:
    rows = [replace(row, rank=None, clear_of_next=None) for row in rows]
    rows.sort(key=lambda row: (row.score is None, -(row.score or 0), row.entry))
    ranked = [row for row in rows if row.entry in resamples]
    for place, row in enumerate(ranked):
        row.rank = ranked[place - 1].rank if place and ranked[place - 1].score == row.score else place + 1
    for row, following in pairwise(ranked):
        row.clear_of_next = is_surely_ahead(resamples[row.entry], resamples[following.entry])
    return rows
