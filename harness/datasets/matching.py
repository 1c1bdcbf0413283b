"""A second dataset, such as one to train on, with its classes numbered as a first one's are."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Protocol

from ..arena.settings import Settings
from ..common.errors import ArenaError
from ..common.files import some_of
from .class_folders import Wanted
from .class_names import labels_by_name
from .dataset import Dataset
from .loading import list_dataset, numbered
from .problems import Kind, Problems
from .public import Split


class Classes(Protocol):
    @property
    def classes(self) -> int: ...
    @property
    def first_label(self) -> int: ...
    @property
    def class_names(self) -> Sequence[str] | None: ...


def load_like(like: Classes, settings: Settings, root: Path, split: Split = "train") -> Dataset:
    """Classes are matched by name where both sets have names. Any `class_names` of the settings are titles."""
    listing = list_dataset(settings, root, split, Wanted(is_part=True))
    unnumbered = settings.model_copy(update={"classes": None, "first_label": None})
    if listing.class_names or listing.first_label is not None:
        own = numbered(listing, unnumbered, root, split, settings.dataset)
        labels, notes = _new_labels(own, like, are_titles=bool(settings.class_names))
        listing = replace(
            listing,
            labels=[labels[label] for label in listing.labels],
            targets=[None] * len(listing.ids),
            empty_classes=(),
            notes=listing.notes + notes,
        )
    listing = replace(listing, class_names=list(like.class_names or ()) or None)
    settings = settings.model_copy(update={"classes": like.classes, "first_label": like.first_label})
    return numbered(listing, settings, root, split, settings.dataset)


def _new_labels(own: Dataset, like: Classes, *, are_titles: bool) -> tuple[dict[int, int], list[str]]:
    in_order = {label: label - own.first_label + like.first_label for label in set(own.listing.labels)}
    if own.class_names is None or own.class_names == list(like.class_names or ()):
        return in_order, []
    names = {label: own.class_names[label - own.first_label] for label in sorted(in_order)}
    found = labels_by_name(names.values(), dict(enumerate(like.class_names or (), like.first_label)))
    labels = {label: found[name] for label, name in names.items() if name in found}
    if len(labels) == len(names):
        return labels, []
    if (are_titles or not like.class_names) and own.classes == like.classes and labels.items() <= in_order.items():
        return in_order, [f"matched the classes by their order, not by name: {some_of(own.class_names, 5)}."]
    if not like.class_names:
        raise ArenaError(
            f"{own.name} has the classes {some_of(names.values(), 10)}, but the set that it goes with has "
            f"{like.classes} without names. Give that set class names, or number this one's classes as it does."
        )
    remedy = f"Rename them, or take them out. The classes are {some_of(like.class_names, 30)}."
    problems = Problems(own.name)
    unknown = (name for label, name in names.items() if label not in labels)
    problems.add(Kind("class", "that the set which it goes with lacks", remedy), *unknown)
    raise problems.error()
