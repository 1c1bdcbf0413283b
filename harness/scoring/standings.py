"""The rules that turn matchups into ranks."""

from collections import Counter
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from ..store import CLEAN, KINDS, Kind, Player
from .bootstrap import intervals
from .matches import NO_LABEL, Matches


@dataclass
class Row:
    rank: int | None
    team: str
    entry: str
    points: int = 0
    score: float | None = None
    low: float | None = None
    high: float | None = None
    worst: float | None = None
    complete: bool = False
    opponents: int = 0  # how many were scored
    note: str = ""  # why there is no score
    clean_accuracy: float | None = None
    by_epsilon: dict[int, float] = field(default_factory=dict)
    against: dict[str, float | None] = field(default_factory=dict)  # every matchup, scored or not


@dataclass(frozen=True)
class Standings:
    entries: dict[Kind, list[Row]]
    teams: dict[Kind, list[Row]]


def standings(matches: Matches) -> Standings:
    complete = _complete(matches)
    entries: dict[Kind, list[Row]] = {kind: [] for kind in KINDS}
    scored = []
    for player in matches.record.players:
        if player.kind:
            row, per_image = _score(matches, player, complete)
            entries[player.kind].append(row)
            scored += [] if per_image is None else [(row, per_image)]

    if scored:
        bounds = intervals(np.stack([per_image for _, per_image in scored]), matches.record.settings.seed)
        for (row, _), (low, high) in zip(scored, bounds.tolist(), strict=True):
            assert row.score is not None
            # Rounding in the matrix product must not put a score outside its own interval, or outside [0, 1].
            row.low, row.high = min(round(low, 12), row.score), max(round(high, 12), row.score)

    entries = {kind: _ranked(rows) for kind, rows in entries.items()}
    best = {kind: {row.team: row for row in reversed(rows)} for kind, rows in entries.items()}
    return Standings(entries, {kind: _ranked(list(rows.values())) for kind, rows in best.items()})


def _complete(matches: Matches) -> set[str]:
    attacks = {attack.name for attack in matches.attacks if matches.has_image[attack.name].all()}
    return attacks | {
        defense.name
        for defense in matches.defenses
        if matches.has_run(defense)
        and not matches.is_out(defense)
        and all((matches.labels(attack, defense.name) != NO_LABEL).all() for attack in attacks)
    }


def _score(matches: Matches, player: Player, complete: set[str]) -> tuple[Row, NDArray[np.float64] | None]:
    """The player's row without rank or interval, and what each source adds to its score."""
    row = Row(None, player.team, player.name, complete=player.name in complete)
    images = len(matches.true_labels)
    is_defense = player.kind == "defense"
    if is_defense and matches.has_run(player) and not player.verdict:
        row.clean_accuracy = float(matches.earned(player, CLEAN, player.name).mean())

    others = matches.attacks if is_defense else matches.defenses
    earned = {}
    for other in others:
        attack, defense = (other, player) if is_defense else (player, other)
        row.against[other.name] = None
        if matches.is_decided(attack, defense):
            earned[other.name] = matches.earned(player, attack.name, defense.name)
            row.against[other.name] = float(earned[other.name].mean())

    eligible = [other for other in others if other.name in complete]
    opponents = [other for other in eligible if other.team != player.team or matches.record.settings.count_own_team]
    if not matches.has_run(player) or any(other.name not in earned for other in opponents):
        row.note = "results are missing"
        return row, None
    if not opponents:
        other_side = "attack" if is_defense else "defense"
        row.note = f"no opponent: there is no complete {other_side}" + (" of another team" if eligible else "")
        return row, None

    # Exact fractions, so that equal scores are equal and share a rank.
    team_sizes = Counter(other.team for other in opponents)
    weights = [Fraction(1, len(team_sizes) * team_sizes[other.team]) for other in opponents]
    wins = np.stack([earned[other.name] for other in opponents])
    points = wins.sum(axis=1).tolist()
    row.points, row.opponents, row.worst = sum(points), len(opponents), min(points) / images
    row.score = float(sum(weight * count for weight, count in zip(weights, points, strict=True)) / images)
    per_image = np.array(weights, float) @ wins
    epsilons = np.array(matches.record.sources.epsilons)
    row.by_epsilon = {e: round(float(per_image[epsilons == e].mean()), 12) for e in np.unique(epsilons).tolist()}
    return row, per_image


def _ranked(rows: list[Row]) -> list[Row]:
    scores = [row.score for row in rows if row.score is not None]
    return [
        replace(row, rank=None if row.score is None else 1 + sum(score > row.score for score in scores))
        for row in sorted(rows, key=lambda row: (row.score is None, -(row.score or 0), row.entry))
    ]
