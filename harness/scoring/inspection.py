"""What happened to each image."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, get_args

from ..names import look_up
from ..store import CLEAN, Sources
from .matches import NO_LABEL, Matches

ImageOutcome = Literal["correct", "wrong", "hit_target", "no_image", "no_label"]


class ImageRow(NamedTuple):
    attack: str
    defense: str
    image: str
    epsilon: int
    true_label: int
    target_label: int
    predicted: int | None
    outcome: ImageOutcome


def image_rows(
    matches: Matches,
    attack: str | None = None,
    defense: str | None = None,
    image: str | None = None,
    outcome: str | None = None,
) -> Iterator[ImageRow]:
    """A row for each image of each matchup that has been played. Filters are checked before the first row."""
    sources = matches.record.sources
    attacks = {CLEAN: None} | {player.name: player for player in matches.attacks}
    defenses = {player.name: player for player in matches.defenses}
    positions = {image_id: source for source, image_id in enumerate(sources.ids)}
    attack_names, defense_names = _chosen(attack, attacks, "attack"), _chosen(defense, defenses, "defense")
    chosen = [positions[name] for name in _chosen(image, sorted(positions), "image")]
    outcomes = _chosen(outcome, get_args(ImageOutcome), "outcome")

    def matchup(attack: str, defense: str) -> Iterator[ImageRow]:
        attacker, defender = attacks[attack], defenses[defense]
        if not matches.is_played(attacker, defender):
            return
        labels, has_image = matches.labels(attack, defense).tolist(), matches.has_image[attack].tolist()
        targeted = attacker is not None and attacker.kind == "targeted_attack"
        for source in chosen:
            predicted = None if labels[source] == NO_LABEL else labels[source]
            true_label, target = sources.labels[source], sources.targets[source]
            result = _outcome(has_image[source], predicted, true_label, target if targeted else None)
            if result in outcomes:
                epsilon = sources.epsilons[source] if attacker else 0
                yield ImageRow(attack, defense, sources.ids[source], epsilon, true_label, target, predicted, result)

    return (row for attack in attack_names for defense in defense_names for row in matchup(attack, defense))


def class_title(sources: Sources, label: int | None) -> str | None:
    if label is None:
        return None
    index, names = label - sources.first_label, sources.class_names or ()
    return f"{label} {names[index].partition(',')[0]}" if 0 <= index < len(names) else str(label)


def _chosen(wanted: str | None, names: Iterable[str], what: str) -> list[str]:
    return list(names) if wanted is None else [look_up(wanted, names, what)]


def _outcome(has_image: bool, predicted: int | None, true_label: int, target: int | None) -> ImageOutcome:
    if predicted is None:
        return "no_label" if has_image else "no_image"
    if predicted == true_label:
        return "correct"
    return "hit_target" if predicted == target else "wrong"
