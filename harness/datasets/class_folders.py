"""Datasets with one subfolder for each class."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from ..common import tables
from ..common.errors import ArenaError
from ..common.files import some_of
from .class_names import labels_by_name, plain_name
from .dataset import Listing, Names
from .picture_files import PictureFiles, check_formats, ids_of, storable, survey
from .problems import Kind, Problems, counted, remark

LOOSE = Kind("picture", "in no class's folder", "Move each into the folder of its class, or out of the dataset.")


@dataclass(frozen=True)
class Wanted:
    """What is known of the classes beforehand."""

    names: Names | None = None
    first_label: int | None = None
    is_part: bool = False  # of a set with more classes, so that one folder is enough


def list_class_folders(folder: Path, wanted: Wanted, more_classes: Collection[str], hint: str) -> Listing:
    problems = Problems(folder)
    found = survey(folder, problems)
    pictures = [name for name in found.pictures if "/" in name]
    filled = list(dict.fromkeys(map(_top, pictures)))
    names, first = wanted.names, wanted.first_label or 0
    given = names if isinstance(names, dict) else dict(enumerate(names or (), first))
    if not filled or (len(filled) == 1 and not wanted.is_part and not labels_by_name(filled, given)):
        problems.check()
        inside = f" If {folder / filled[0]} is the dataset, name that." if filled else ""
        raise ArenaError(
            f"{folder} needs a CSV with the columns ImageId and TrueLabel, or one subfolder of images per class."
            f"{hint}{inside}"
        )
    problems.add(LOOSE, *(name for name in found.pictures if "/" not in name))
    check_formats(pictures, problems)
    problems.check()

    with_other_files = {_top(name) for name in found.others if "/" in name} - {*filled, *more_classes}
    with_other_files = {name for name in with_other_files if tables.integer(name) is None}
    empty = sorted({*map(_top, found.folders), *more_classes} - {*filled} - with_other_files)
    labels, notes = {name: n for name in filled + empty if (n := tables.integer(name)) is not None}, []
    is_numbered = len({labels[name] for name in filled if name in labels}) == len(filled)
    if not is_numbered:
        labels = _by_given_names(folder, filled, empty, given) if given else _by_sorting(folder, filled + empty, first)
        notes = [] if given else _doubts_about(list(labels))
    kept = [name for name in empty if name in labels]
    own = {label: storable(name) for name, label in labels.items()}
    nested = dict.fromkeys(name.rpartition("/")[0] for name in pictures if name.count("/") > 1)
    return Listing(
        ids=ids_of(pictures),
        labels=[labels[_top(name)] for name in pictures],
        targets=[None] * len(pictures),
        read=PictureFiles(folder, pictures),
        class_names=None if is_numbered else own,
        first_label=None if is_numbered or isinstance(names, dict) else first,
        empty_classes=[labels[name] for name in kept],
        notes=[
            *notes,
            *remark(nested, "deeper folder", "the pictures in {} have the class of their top folder"),
            *remark(kept, "class", "kept the numbers of {} with no picture"),
            *remark(sorted(with_other_files), "folder", "took no class from {} with other files but no picture"),
            *found.notes,
            *found.note_on_others(),
        ],
    )


def _top(name: str) -> str:
    return name.partition("/")[0]


def _by_given_names(folder: Path, filled: list[str], empty: list[str], given: dict[int, str]) -> dict[str, int]:
    """Names that are not those of the folders are titles for them, in their sorted order."""
    labels = labels_by_name(filled + empty, given)
    if not (missing := [name for name in filled if name not in labels]):
        return labels
    for folders in (sorted(filled + empty), filled):
        in_order = dict(zip(folders, sorted(given), strict=False))
        if len(folders) == len(given) and all(given.values()) and labels.items() <= in_order.items():
            return in_order
    raise ArenaError(
        f"class_names has {counted(len(given), 'name')} for the {len(filled)} folders in {folder}, but not "
        f"{some_of(missing, 30)}. List each folder's name once, or else just one title for each, in their sorted order."
    )


def _by_sorting(folder: Path, folders: list[str], first: int) -> dict[str, int]:
    labels = {name: label for label, name in enumerate(sorted(folders), first)}
    numbers = {name: number for name in folders if (number := tables.integer(name)) is not None}
    if 2 * len(numbers) > len(folders) and not numbers.items() <= labels.items():
        times = Counter(numbers.values())
        odd = [name for name in labels if name not in numbers or times[numbers[name]] > 1]
        raise ArenaError(
            f"The folders in {folder} are named by their labels, except for {some_of(odd, 30)}. Give each a number of "
            "its own, or move it away, or list all the folders in class_names."
        )
    return labels


def _doubts_about(folders: list[str]) -> list[str]:
    """Of those that were numbered by sorting."""
    times = Counter(map(plain_name, folders))
    notes = remark([name for name in folders if times[plain_name(name)] > 1], "class", "kept apart {} with like names")
    for before, after in pairwise(folders):
        (stem, *number), (next_stem, *next_number) = (re.split(r"(\d{1,9})", name)[:2] for name in (before, after))
        if stem == next_stem and number and next_number and int(number[0]) > int(next_number[0]):
            return [*notes, f"classes are sorted as text, so {before} comes before {after}; class_names sets an order."]
    return notes
