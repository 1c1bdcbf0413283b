"""Dataset folders: images with a label table, or one subfolder per class."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from pathlib import Path

from .. import images, tables
from ..errors import ArenaError
from ..files import is_clutter, some_of
from .class_names import read_numbered_names
from .dataset import Listing
from .label_tables import LABEL_COLUMNS, Record, read_records

# These would otherwise be passed over in silence.
OTHER_PICTURES = (".tif", ".tiff", ".heic", ".heif", ".avif", ".jp2", ".jxl")


def list_folder(folder: Path, class_names: list[str] | None, first_label: int | None) -> Listing:
    children = _children(folder)
    csv_files = [path for path in children if path.suffix.lower() in (".csv", ".tsv")]
    labelled = {path: records for path in csv_files if (records := read_records(path, LABEL_COLUMNS)) is not None}
    if len(labelled) > 1:
        raise ArenaError(f"{folder} has several label tables: {some_of(path.name for path in labelled)}. Keep one.")
    if labelled:
        ((table, records),) = labelled.items()
        names = next(filter(None, (read_numbered_names(path) for path in csv_files if path != table)), None)
        return _from_table(table, records, names)

    classes = {path.name: files for path in children if path.is_dir() and (files := _pictures(_children(path)))}
    if len(classes) < 2:
        found = f" {some_of(path.name for path in csv_files)} has no such header." if csv_files else ""
        raise ArenaError(
            f"{folder} needs a CSV with the columns ImageId and TrueLabel, or one subfolder of images per class.{found}"
        )
    return _from_classes(folder, classes, class_names, first_label or 0)


def _from_table(table: Path, records: list[Record], class_names: dict[int, str] | None) -> Listing:
    nested = [path for path in _children(table.parent) if path.name.lower() == "images" and path.is_dir()]
    folder = nested[0] if nested else table.parent
    pictures = _pictures(_children(folder))
    by_name: dict[str, list[Path]] = {}
    for path in pictures:
        for name in {path.name, path.stem, _plain(path.name), _plain(path.stem)}:
            by_name.setdefault(name, []).append(path)

    listed: dict[Path, Record] = {}
    for record in records:
        image_id = record.text("ImageId")
        name = image_id.replace("\\", "/").removeprefix("./").removeprefix(f"{folder.name}/")
        matches = by_name.get(name) or by_name.get(_plain(name), [])
        matches = [path for path in matches if name in (path.name, path.stem)] or matches
        if len(matches) != 1:
            problem = f"could be {some_of(path.name for path in matches)}" if matches else f"has no image in {folder}"
            raise ArenaError(f"{record.place}: ImageId {image_id!r} {problem}")
        if matches[0] in listed:
            raise ArenaError(f"{record.place}: ImageId {image_id!r} is listed already, at {listed[matches[0]].place}")
        listed[matches[0]] = record
    if unlisted := [path.name for path in pictures if path not in listed]:
        raise ArenaError(f"{table} has no row for {some_of(unlisted)}. Add rows, or move those images away.")

    ordered = [listed[path] for path in pictures]  # by file name, so that the order of the rows changes nothing
    return Listing(
        ids=_ids([Path(path.name) for path in pictures]),
        labels=[record.number("TrueLabel") for record in ordered],
        targets=[record.number("TargetClass") if record.text("TargetClass") else None for record in ordered],
        read=_reader(pictures),
        class_names=class_names,
        usual_first_label=1,
    )


def _from_classes(folder: Path, classes: dict[str, list[Path]], class_names: list[str] | None, first: int) -> Listing:
    numbers = {name: number for name in classes if (number := tables.integer(name)) is not None}
    names = None
    if len(set(numbers.values())) != len(classes):
        order = _in_order_of(class_names, list(classes), folder)
        names = dict(enumerate(order, start=first))
        numbers = {name: number for number, name in names.items()}
        names = {number: _storable(name) for number, name in names.items()}
    pictures = [path for files in classes.values() for path in files]
    return Listing(
        ids=_ids([path.relative_to(folder) for path in pictures]),
        labels=[numbers[path.parent.name] for path in pictures],
        targets=[None] * len(pictures),
        read=_reader(pictures),
        class_names=names,
    )


def _in_order_of(class_names: list[str] | None, folders: list[str], parent: Path) -> list[str]:
    """The folders' names where `class_names` has them. Names that match no folder at all are titles for them."""
    spelt = {_plain(name): name for name in folders}
    order = [name if name in folders else spelt.get(_plain(name), name) for name in class_names or ()]
    if not (missing := set(folders) - set(order)):
        return order
    if any(name in folders and folders.index(name) != place for place, name in enumerate(order)):
        raise ArenaError(f"class_names has some of the folders in {parent}, but not {some_of(sorted(missing))}")
    return folders


def _plain(name: str) -> str:
    """Without what a spreadsheet or another system changes: letter case, the spelling of accents, leading zeros."""
    return re.sub(r"^0*(\d+)(\.0)?$", r"\1", unicodedata.normalize("NFC", name).lower())


def _ids(paths: list[Path]) -> list[str]:
    bare = [str(path.with_suffix("")) for path in paths]
    names = bare if len(set(bare)) == len(bare) else map(str, paths)
    return list(map(_storable, names))


def _storable(name: str) -> str:
    """A file's name need not be text."""
    return name.encode(errors="backslashreplace").decode()


def _reader(paths: list[Path]) -> Callable[[int], images.Pixels]:
    def read(row: int) -> images.Pixels:
        try:
            return images.decode(paths[row], strict=True)
        except images.BadImage as error:
            raise ArenaError(f"{paths[row]}: {error}") from error

    return read


def _children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if not is_clutter(path.name))


def _pictures(paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.suffix.lower() in images.SUFFIXES + OTHER_PICTURES]
