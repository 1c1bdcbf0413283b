"""The kinds of entry, each of which has a ranking of its own."""

from dataclasses import dataclass

from ..store import Kind


@dataclass(frozen=True)
class Track:
    title: str
    point: str  # what its entries are out to get
    is_attack: bool
    is_targeted: bool = False


TRACKS: dict[Kind, Track] = {
    "attack": Track("Attacks", "wrong labels", is_attack=True),
    "targeted_attack": Track("Targeted attacks", "target hits", is_attack=True, is_targeted=True),
    "defense": Track("Defenses", "right labels", is_attack=False),
}
