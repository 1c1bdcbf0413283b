"""What happened to each image."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from ..entries.names import look_up, look_up_all
from ..game.outcomes import CLEAN, OUTCOMES, UNANSWERED, OutcomeName
from ..store import Epsilon, Player, Sources
from .matches import Matches


class ImageRow(NamedTuple):
    attack: str
    defense: str
    image: str
    epsilon: Epsilon
    true_label: int
    target_label: int
    predicted: int | None
    outcome: OutcomeName


def image_rows(
    matches: Matches,
    attack: Collection[str] = (),
    defense: Collection[str] = (),
    image: str | None = None,
    outcome: str | None = None,
) -> Iterator[ImageRow]:
    """A row for each image of each matchup that has been played. Filters are checked before the first row."""
    sources = matches.record.sources
    attacks = attacks_by_name(matches)
    defenses = {player.name: place for place, player in enumerate(matches.defenses)}
    positions = {image_id: source for source, image_id in enumerate(sources.ids)}
    attack_names, defense_names = _meant(attack, attacks, "attack"), _meant(defense, defenses, "defense")
    chosen = [positions[name] for name in _chosen(image, sorted(positions), "image")]
    wanted = _chosen(outcome, OUTCOMES, "outcome")

    def rows(attack: str) -> Iterator[ImageRow]:
        attacker = attacks[attack]
        labels, outcomes, played = (
            matches.labels(attacker),
            matches.outcomes(attacker),
            matches.played_against(attacker),
        )
        for defense in (name for name in defense_names if played[defenses[name]]):
            said, results = (table[defenses[defense], chosen].tolist() for table in (labels, outcomes))
            for source, label, result in zip(chosen, said, results, strict=True):
                if OUTCOMES[result] in wanted:
                    about = (
                        sources.epsilons[source] if attacker else 0,
                        sources.labels[source],
                        sources.targets[source],
                    )
                    predicted = None if label == UNANSWERED else label
                    yield ImageRow(attack, defense, sources.ids[source], *about, predicted, OUTCOMES[result])

    return (row for attack in attack_names for row in rows(attack))


def attacks_by_name(matches: Matches) -> dict[str, Player | None]:
    """With the untouched images first, under the name that they are shown by."""
    return {CLEAN: None} | {player.name: player for player in matches.attacks}


def class_title(sources: Sources, label: int | None) -> str | None:
    if label is None:
        return None
    index, names = label - sources.first_label, sources.class_names or ()
    return f"{label} {names[index].partition(',')[0]}" if 0 <= index < len(names) else str(label)


def _meant(wanted: Collection[str], names: Collection[str], what: str) -> list[str]:
    meant = look_up_all(wanted, names, what) if wanted else names
    return [name for name in names if name in meant]


def _chosen(wanted: str | None, names: Iterable[str], what: str) -> list[str]:
    return list(names) if wanted is None else [look_up(wanted, names, what)]
