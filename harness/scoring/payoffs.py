"""What each image of each matchup paid. Standings are a function of this alone."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.hashing import digest
from ..game import SCORINGS
from ..game.outcomes import CORRECT, NO_LABEL, Mask, Meeting, Turnout
from ..store import Epsilon, Player
from .matches import Matches, track_of


@dataclass(frozen=True)
class Side:
    """The attacks, or the defenses."""

    players: list[Player]
    pay: NDArray[Any]  # [entry, opponent, image], from 0 to 1
    played: Mask  # [entry, opponent]
    has_run: list[bool]  # its own first jobs
    counts: list[bool]  # as an opponent, if it is on the panel
    identities: list[str]  # equal for entries that are bound to have the same results
    clean_accuracies: list[float | None]


@dataclass(frozen=True)
class Payoffs:
    attacks: Side
    defenses: Side
    epsilons: NDArray[Any]  # [image]
    weighs_teams: bool
    borrows: bool
    seed: int


def payoffs_of(matches: Matches, only_epsilons: Collection[Epsilon] = ()) -> Payoffs:
    rules, attacks, defenses = matches.record.rules, matches.attacks, matches.defenses
    scoring, epsilons = SCORINGS[rules.scoring], np.array(matches.record.sources.epsilons)
    counted = np.isin(epsilons, list(only_epsilons)) if only_epsilons else slice(None)
    on_clean = matches.outcomes(None)
    has_image, unlabelled = np.zeros((len(attacks), len(epsilons)), bool), np.zeros_like(matches.played)
    pays = []
    for row, attack in enumerate(attacks):
        outcomes, distances = matches.outcomes(attack), np.minimum(matches.distances(attack), epsilons)
        has_image[row] = ~np.isnan(distances) & matches.has_run(attack)
        unlabelled[row] = (outcomes == NO_LABEL).any(axis=1) & matches.played[row]
        pays.append(scoring.pay(Meeting(track_of(attack), outcomes, on_clean, distances, epsilons)))
    shape = (len(attacks), len(defenses), len(epsilons))
    to_attacks, to_defenses = (np.array([pair[side] for pair in pays]).reshape(shape)[..., counted] for side in (0, 1))
    got_through = np.array([matches.plays_on(defense) for defense in defenses], bool)
    counting_attacks, counting_defenses = scoring.opponents(Turnout(has_image, got_through, unlabelled))

    accuracies = (on_clean[:, counted] == CORRECT).mean(axis=1).tolist()
    return Payoffs(
        Side(
            attacks,
            to_attacks,
            matches.played,
            [matches.has_run(attack) for attack in attacks],
            counting_attacks.tolist(),
            [digest([pack for pack, _ in matches.packs(attack)] or attack.name) for attack in attacks],
            [None] * len(attacks),
        ),
        Side(
            defenses,
            to_defenses.swapaxes(0, 1),
            matches.played.T,
            [matches.has_run(defense) for defense in defenses],
            counting_defenses.tolist(),
            [defense.digest or defense.name for defense in defenses],
            [
                share if matches.has_run(d) and not d.verdict else None
                for d, share in zip(defenses, accuracies, strict=True)
            ],
        ),
        epsilons[counted],
        weighs_teams=scoring.KNOWS_TEAMS,
        borrows=scoring.KNOWS_TEAMS and not rules.count_own_team,
        seed=rules.seed,
    )
