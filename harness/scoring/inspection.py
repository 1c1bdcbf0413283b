"""What happened to each image."""

import difflib
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, get_args

from ..entries.discovery import without_suffix
from ..errors import ArenaError
from ..files import some_of
from ..store import CLEAN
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
        if not (matches.is_decided(attacker, defender) if attacker else matches.has_run(defender)):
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


def look_up(wanted: str, names: Iterable[str], what: str) -> str:
    """The name that the user means. An archive's suffix, an image's, or a trailing slash may be on or off."""
    names = list(names)
    for spelling in (wanted, wanted.rstrip("/"), wanted.removesuffix(".png")):
        if spelling in names:
            return spelling
    if len(archives := [name for name in names if without_suffix(name) == wanted]) == 1:
        return archives[0]
    close = difflib.get_close_matches(wanted, names, cutoff=0.4) or names
    raise ArenaError(f"there is no {what} {wanted!r}" + (f"; try {some_of(close, 5)}" if close else ""))


def _chosen(wanted: str | None, names: Iterable[str], what: str) -> list[str]:
    return list(names) if wanted is None else [look_up(wanted, names, what)]


def _outcome(has_image: bool, predicted: int | None, true_label: int, target: int | None) -> ImageOutcome:
    if predicted is None:
        return "no_label" if has_image else "no_image"
    if predicted == true_label:
        return "correct"
    return "hit_target" if predicted == target else "wrong"
