"""Telling how a dataset's folder is laid out: with a label table, a subfolder for each class, or one for each split."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from ..common.errors import ArenaError
from ..common.files import is_clutter, some_of
from .class_folders import Wanted, list_class_folders
from .class_names import read_numbered_names
from .dataset import Listing
from .label_tables import LABEL_COLUMNS, read_records
from .problems import remark
from .public import Split
from .table_folders import list_table_folder
from .walking import SYSTEM

SPLIT = re.compile(r"(?:\w+[ _-])?(train|test|val)(?:ing|id|idation)?(?:[ _-]?(?:set|data|images))?", re.I)
PREFERRED = {"train": ("train",), "test": ("test", "val")}


def list_folder(folder: Path, split: Split, wanted: Wanted, more_classes: Collection[str] = ()) -> Listing:
    csv_files = [path for path in _children(folder) if path.suffix.lower() in (".csv", ".tsv") and not path.is_dir()]
    labelled = {path: records for path in csv_files if (records := read_records(path, LABEL_COLUMNS)) is not None}
    if len(labelled) > 1:
        raise ArenaError(f"{folder} has several label tables: {some_of(path.name for path in labelled)}. Keep one.")
    if labelled:
        ((table, records),) = labelled.items()
        names = next(filter(None, (read_numbered_names(path) for path in csv_files if path != table)), None)
        return replace(list_table_folder(table, records), class_names=names, empty_classes=list(names or ()))
    if splits := _splits(folder):
        return _one_split(folder, splits, split, wanted)
    hint = f" {some_of(path.name for path in csv_files)} has no such header." if csv_files else ""
    listing = list_class_folders(folder, wanted, more_classes, hint)
    unused = [path.name for path in csv_files]
    listing.notes.extend(remark(unused, "table", "took no labels from {} without ImageId and TrueLabel"))
    return listing


def _splits(folder: Path) -> dict[Path, str]:
    """A train is a class of its own in some sets, and so are a toy train and a blood test."""
    folders = _subfolders(folder)
    splits = {path: match[1].lower() for path in folders if (match := SPLIT.fullmatch(path.name))}
    return splits if len(set(splits.values())) > 1 and 2 * len(splits) >= len(folders) else {}


def _one_split(folder: Path, splits: dict[Path, str], split: Split, wanted: Wanted) -> Listing:
    fitting = next(filter(None, ([path for path in splits if splits[path] == kind] for kind in PREFERRED[split])), [])
    if len(fitting) != 1:
        names = some_of((path.name for path in splits), 10)
        raise ArenaError(f"{folder} is split into {names}. Name the one to use, as in {next(iter(splits))}")
    (chosen,) = fitting
    # A class that this split lacks keeps its number.
    inside = [_subfolders(path) for path in splits]
    classes = {child.name for children in inside if len(children) > 1 for child in children}
    listing = list_folder(chosen, split, wanted, classes)
    others = some_of((path.name for path in _children(folder) if path != chosen), 10)
    return replace(listing, notes=[f"read only {chosen.name}/, and not {others}.", *listing.notes])


def _children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not (is_clutter(path.name) or SYSTEM.fullmatch(path.name)))


def _subfolders(folder: Path) -> list[Path]:
    return [path for path in _children(folder) if path.is_dir()]
