"""Pictures that a dataset holds more than once. A defense must never see two versions of one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ..common.files import some_of
from ..common.images import Pixels, fingerprint, with_channels
from .dataset import Dataset
from .problems import Kind, Problems, counted

MOST_BY_ACCIDENT = 0.25  # more is a set that was repeated on purpose, as for a trial of the machine

CONFLICT = Kind(
    "image",
    "whose picture is there again under another label",
    "If a picture is a placeholder, such as one for a failed download, take out every image that shows it. Otherwise "
    "keep only one, with the right label. Take out their rows in any table too.",
)


def without_copies(dataset: Dataset, rows: Sequence[int], pictures: Iterable[Pixels]) -> tuple[list[int], list[str]]:
    """The rows to keep, and a word on the others."""
    ids, labels = dataset.listing.ids, dataset.listing.labels
    groups: dict[bytes, list[int]] = defaultdict(list)
    for row, picture in zip(rows, pictures, strict=True):
        groups[fingerprint(picture)].append(row)
    # The original has the shortest id: it is not "cat (1)" or "cat - Copy".
    originals = {min(group, key=lambda row: len(ids[row])): group for group in groups.values()}
    copies = {copy: original for original, group in originals.items() for copy in group if copy != original}
    named = some_of((f"{ids[copy]} (of {ids[original]})" for copy, original in copies.items()), 10)
    # A placeholder is one picture many times, and a set that was repeated has many pictures again.
    repeated = sum(len(group) > 1 for group in groups.values())
    is_spread = len(groups) == 1 or repeated > max(1, MOST_BY_ACCIDENT * len(groups))
    if is_spread and len(copies) > MOST_BY_ACCIDENT * len(rows):
        note = f"{dataset.name} is made of duplicate pictures, so all play and a defense can compare them: {named}."
        return list(rows), [note]
    if not dataset.is_public and any(labels[copy] != labels[original] for copy, original in copies.items()):
        _refuse(dataset, rows, groups, picture.shape[2])  # nobody here can mend a public set's labels
    notes = []
    if copies:
        notes.append(f"{dataset.name}: left out {counted(len(copies), 'image')} as duplicate pictures: {named}.")
    if common := [ids[original] for original, group in originals.items() if len(group) > 2]:
        notes.append(f"These still play, so take them out too if they are placeholders: {some_of(common, 10)}.")
    return sorted(originals), notes


def _refuse(dataset: Dataset, rows: Sequence[int], groups: dict[bytes, list[int]], channels: int) -> None:
    def look(row: int, picture: Pixels) -> None:
        groups[fingerprint(with_channels(picture, channels))].append(row)

    ids, labels, problems = dataset.listing.ids, dataset.listing.labels, Problems(dataset.name)
    afterword = dataset.pictures.search_others(rows, look, problems)
    for group in groups.values():
        if len({labels[row] for row in group}) > 1:
            first, *others = sorted(group, key=lambda row: (len(ids[row]), row))
            problems.add(CONFLICT, f"{ids[first]}, labelled {labels[first]}")
            for row in others:
                same = f"{ids[first]} and {ids[row]} are the same picture"
                problems.add(CONFLICT, f"{ids[row]}, labelled {labels[row]}: {same}")
    problems.check(afterword)
