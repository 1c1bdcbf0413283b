"""What the readers produce, and the dataset that is made from it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..common.images import Pixels
from .pictures import Pictures, Reader

MAX_IMAGES = 5_000_000

Names = dict[int, str] | list[str]  # by label, or in order from the first label, whichever that is


@dataclass(frozen=True)
class Listing:
    """A dataset as it lies on disk. Pixels are read only when asked for, so that a sample of a large set is cheap."""

    ids: list[str]
    labels: list[int]
    targets: list[int | None]
    read: Reader
    class_names: Names | None = None
    first_label: int | None = None  # where the set says so itself
    usual_first_label: int = 0  # what this format counts from, for when the labels don't show it
    empty_classes: Sequence[int] = ()
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Dataset:
    name: str
    listing: Listing
    classes: int
    first_label: int
    class_names: list[str] | None
    pictures: Pictures
    is_public: bool
    first_label_is_guessed: bool

    def pixels(self, rows: Sequence[int]) -> Pixels:
        return self.pictures.stacked(rows)

    @property
    def notes(self) -> list[str]:
        """What was left out, assumed or changed, in the listing and in the pictures read so far."""
        return [f"{self.name}: {note}" for note in dict.fromkeys(self.listing.notes + self.pictures.notes)]
