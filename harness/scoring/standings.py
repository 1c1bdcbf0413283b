"""The rules that turn matchups into ranks."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ..entries.discovery import BASELINES
from ..store import CLEAN, KINDS, Kind, Player
from .bootstrap import intervals, is_surely_ahead, resampled_means
from .matches import NO_LABEL, Mask, Matches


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
    clear_of_next: bool | None = None  # whether a paired bootstrap tells it from the next ranked row
    note: str = ""  # why there is no score or rank
    clean_accuracy: float | None = None
    by_epsilon: dict[int, float] = field(default_factory=dict)
    against: dict[str, float | None] = field(default_factory=dict)  # every matchup, scored or not


@dataclass(frozen=True)
class Standings:
    entries: dict[Kind, list[Row]]
    teams: dict[Kind, list[Row]]


def standings(matches: Matches, epsilons: Collection[int] = ()) -> Standings:
    """With `epsilons`, only their images are scored."""
    settings, complete = matches.record.settings, _complete(matches)
    counted = np.isin(matches.record.sources.epsilons, list(epsilons)) if epsilons else slice(None)
    entries: dict[Kind, list[Row]] = {kind: [] for kind in KINDS}
    scored = []
    for player in matches.record.players:
        if player.kind:
            row, per_image = _score(matches, player, complete, counted)
            entries[player.kind].append(row)
            scored += [] if per_image is None else [(row, per_image)]

    resamples = {}  # of the entries that get a rank
    if scored:
        means = resampled_means(np.stack([per_image for _, per_image in scored]), settings.seed)
        for (row, _), (low, high), own in zip(scored, intervals(means).tolist(), means, strict=True):
            assert row.score is not None
            # Rounding in the matrix product must not put a score outside its own interval, or outside [0, 1].
            row.low, row.high = min(round(low, 12), row.score), max(round(high, 12), row.score)
            if settings.rank_baselines or not row.entry.startswith(f"{BASELINES}/"):
                resamples[row.entry] = own
            else:
                row.note = "a baseline, not ranked"

    entries = {kind: _ranked(rows, resamples) for kind, rows in entries.items()}
    best = {kind: {row.team: row for row in reversed(rows)} for kind, rows in entries.items()}
    return Standings(entries, {kind: _ranked(list(rows.values()), resamples) for kind, rows in best.items()})


def _complete(matches: Matches) -> set[str]:
    attacks = {attack.name for attack in matches.attacks if matches.has_image[attack.name].all()}
    return attacks | {
        defense.name
        for defense in matches.defenses
        if matches.has_run(defense)
        and not matches.is_out(defense)
        and all((matches.labels(attack, defense.name) != NO_LABEL).all() for attack in attacks)
    }


def _score(
    matches: Matches, player: Player, complete: set[str], counted: Mask | slice
) -> tuple[Row, NDArray[np.float64] | None]:
    """The player's row without rank or interval, and what each source adds to its score."""
    row = Row(None, player.team, player.name, complete=player.name in complete)
    images = len(matches.true_labels[counted])
    is_defense = player.kind == "defense"
    if is_defense and matches.has_run(player) and not player.verdict:
        row.clean_accuracy = float(matches.earned(player, CLEAN, player.name)[counted].mean())

    others = matches.attacks if is_defense else matches.defenses
    earned = {}
    for other in others:
        attack, defense = (other, player) if is_defense else (player, other)
        row.against[other.name] = None
        if matches.is_decided(attack, defense):
            earned[other.name] = matches.earned(player, attack.name, defense.name)[counted]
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

    if not is_defense and not row.complete:
        # Had it been complete, a defense that left some of its images unlabelled would be no opponent. Withholding an
        # image must not win it such a one.
        delivered = matches.has_image[player.name]
        whole = [other for other in opponents if (matches.labels(player.name, other.name)[delivered] != NO_LABEL).all()]
        opponents = min(opponents, whole or opponents, key=lambda chosen: _mean_points(chosen, earned))

    wins = np.stack([earned[other.name] for other in opponents])
    points = wins.sum(axis=1).tolist()
    row.points, row.opponents, row.worst = sum(points), len(opponents), min(points) / images
    row.score = float(_mean_points(opponents, earned) / images)
    per_image = np.array(_weights(opponents), float) @ wins
    epsilons = np.array(matches.record.sources.epsilons)[counted]
    row.by_epsilon = {e: round(float(per_image[epsilons == e].mean()), 12) for e in np.unique(epsilons).tolist()}
    return row, per_image


def _weights(opponents: list[Player]) -> list[Fraction]:
    """Exact fractions, so that equal scores are equal and share a rank."""
    team_sizes = Counter(other.team for other in opponents)
    return [Fraction(1, len(team_sizes) * team_sizes[other.team]) for other in opponents]


def _mean_points(opponents: list[Player], earned: dict[str, Mask]) -> Fraction:
    points = (np.count_nonzero(earned[other.name]) for other in opponents)
    return sum((weight * int(count) for weight, count in zip(_weights(opponents), points, strict=True)), Fraction())


def _ranked(rows: list[Row], resamples: dict[str, NDArray[np.float64]]) -> list[Row]:
    rows = [replace(row, rank=None, clear_of_next=None) for row in rows]
    rows.sort(key=lambda row: (row.score is None, -(row.score or 0), row.entry))
    ranked = [row for row in rows if row.entry in resamples]
    for place, row in enumerate(ranked):
        row.rank = ranked[place - 1].rank if place and ranked[place - 1].score == row.score else place + 1
    for row, following in pairwise(ranked):
        row.clear_of_next = is_surely_ahead(resamples[row.entry], resamples[following.entry])
    return rows
