"""Datasets whose pictures are labelled by a table."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from ..common.files import some_of
from .dataset import Listing
from .label_tables import Record
from .picture_files import FOREIGN, SUFFIX, PictureFiles, check_formats, ids_of, survey
from .problems import Kind, Problems, remark

MISSING = Kind("row", "without a picture", "Add the pictures, or take out the rows.")
AMBIGUOUS = Kind("row", "with several pictures that fit", "Write the path and the suffix of the one that is meant.")
REPEATED = Kind("row", "for a picture that has one already", "Keep one row for each picture.")
UNLISTED = Kind("picture", "without a row", "Add rows, or move those pictures away.")


def list_table_folder(table: Path, records: list[Record]) -> Listing:
    folder, problems = table.parent, Problems(table.parent)
    found = survey(folder, problems)
    base = next((f"{name}/" for name in found.folders if name.lower() == "images"), "")
    matching = _matcher(found.pictures, base)
    listed: dict[str, Record] = {}
    numbers: dict[str, tuple[int, int | None]] = {}
    spoken_for = set()
    for record in records:
        image_id = record.text("ImageId")
        label = record.number("TrueLabel", problems)
        target = record.number("TargetClass", problems) if record.text("TargetClass") else None
        name = image_id.replace("\\", "/").removeprefix("./")
        matches = matching(name) or matching(name.removeprefix(f"{folder}/").removeprefix(f"{folder.name}/"))
        spoken_for.update(matches)
        row = f"{record.place}: ImageId {image_id!r}"
        if not matches:
            problems.add(MISSING, f"{row} has no image")
        elif len(matches) > 1:
            problems.add(AMBIGUOUS, f"{row} could be {some_of(matches)}")
        elif matches[0] in listed:
            problems.add(REPEATED, f"{row} is listed already, at {listed[matches[0]].place}")
        else:
            listed[matches[0]], numbers[matches[0]] = record, (label, target)

    # A folder that the table never speaks of holds something else, such as masks or an attack's output.
    used = {base[:-1], *(name.rpartition("/")[0] for name in spoken_for)}
    unlisted = [name for name in found.pictures if name not in spoken_for]
    elsewhere = [name for name in unlisted if name.rpartition("/")[0] not in used]
    problems.add(UNLISTED, *(f"no row for {n.removeprefix(base)}" for n in unlisted if n.rpartition("/")[0] in used))
    pictures = [name for name in found.pictures if name in listed]  # so that the order of the rows changes nothing
    check_formats(pictures, problems)
    problems.check()
    is_in_base = all(name.startswith(base) for name in pictures)
    return Listing(
        ids=ids_of([name.removeprefix(base) for name in pictures] if is_in_base else pictures),
        labels=[numbers[name][0] for name in pictures],
        targets=[numbers[name][1] for name in pictures],
        read=PictureFiles(folder, pictures),
        usual_first_label=1,
        notes=[*remark(elsewhere, "picture", "left out {} in folders that the table has no row for"), *found.notes],
    )


def _matcher(pictures: list[str], base: str) -> Callable[[str], list[str]]:
    """An id is a path from images/, or else from the table, or else the name of a file in any folder."""
    spellings: list[Callable[[str], str]] = [
        lambda path: path[len(base) :] if path.startswith(base) else "",
        lambda path: path,
        lambda path: path.rpartition("/")[2],
    ]
    indexes: dict[int, dict[str, list[str]]] = {}

    def index(way: int) -> dict[str, list[str]]:
        if way not in indexes:
            indexes[way] = defaultdict(list)
            for path in pictures:
                if name := spellings[way](path):
                    for key in {_plain(name), _plain(_stem(name))}:
                        indexes[way][key].append(path)
        return indexes[way]

    def matching(name: str) -> list[str]:
        for way, spell in enumerate(spellings):
            if len(paths := index(way).get(_plain(name), [])) == 1:
                return paths
            if paths:
                return [path for path in paths if name in (spell(path), _stem(spell(path)))] or paths
        return []

    return matching


def _stem(name: str) -> str:
    return FOREIGN.sub("", SUFFIX.sub("", name))


def _plain(name: str) -> str:
    """Without what a spreadsheet or another system changes: letter case, the spelling of accents, leading zeros."""
    name = unicodedata.normalize("NFC", name).lower()
    return match[1] if (match := re.fullmatch(r"0*(\d+)(\.0)?", name)) else name
