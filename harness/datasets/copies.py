"""Pictures that a dataset holds more than once. A defense must never see two versions of one."""

from collections import defaultdict
from collections.abc import Sequence

from ..errors import ArenaError
from ..files import some_of
from ..images import Pixels, fingerprint
from .dataset import Dataset

MOST_BY_ACCIDENT = 0.25  # more is a set that was repeated on purpose, as for a trial of the machine


def without_copies(dataset: Dataset, rows: Sequence[int], pixels: Pixels) -> tuple[list[int], str]:
    """The positions to keep, and a word on the others."""
    ids, labels = [dataset.listing.ids[row] for row in rows], [dataset.listing.labels[row] for row in rows]
    groups = defaultdict(list)
    for position, picture in enumerate(pixels):
        groups[fingerprint(picture)].append(position)
    # The original has the shortest id: it is not "cat (1)" or "cat - Copy".
    originals = {min(group, key=lambda position: len(ids[position])): group for group in groups.values()}
    copies = {copy: original for original, group in originals.items() for copy in group if copy != original}
    named = some_of(f"{ids[copy]} (of {ids[original]})" for copy, original in copies.items())
    if len(copies) > MOST_BY_ACCIDENT * len(rows):
        note = f"{dataset.name} is made of duplicate pictures, so all play and a defense can compare them: {named}."
        return list(range(len(rows))), note
    for copy, original in copies.items():
        if labels[copy] != labels[original] and not dataset.is_public:  # whose labels nobody here can mend
            raise ArenaError(
                f"{dataset.name}: {ids[original]} and {ids[copy]} are the same picture, but have the labels "
                f"{labels[original]} and {labels[copy]}. Remove one."
            )
    return sorted(originals), f"{dataset.name}: left out as duplicate pictures: {named}." if copies else ""
