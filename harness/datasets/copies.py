"""Pictures that a dataset holds more than once. A defense must never see two versions of one."""

from collections import defaultdict
from collections.abc import Sequence

from ..errors import ArenaError
from ..files import some_of
from ..images import Pixels, fingerprint
from .dataset import Dataset


def without_copies(dataset: Dataset, rows: Sequence[int], pixels: Pixels) -> tuple[list[int], str]:
    """The positions to keep, and a word on the others."""
    ids, labels = [dataset.listing.ids[row] for row in rows], [dataset.listing.labels[row] for row in rows]
    groups = defaultdict(list)
    for position, picture in enumerate(pixels):
        groups[fingerprint(picture)].append(position)
    kept, dropped = [], []
    for group in groups.values():
        original = min(group, key=lambda position: len(ids[position]))  # not "cat (1)" or "cat - Copy"
        kept.append(original)
        for copy in (position for position in group if position != original):
            if labels[copy] != labels[original] and not dataset.is_public:  # whose labels nobody here can mend
                hint = " Alpha is ignored, and 16-bit values are scaled from 65,535." if pixels[copy].max() <= 1 else ""
                raise ArenaError(
                    f"{dataset.name}: {ids[original]} and {ids[copy]} are the same picture, but have the labels "
                    f"{labels[original]} and {labels[copy]}. Remove one.{hint}"
                )
            dropped.append(f"{ids[copy]} (of {ids[original]})")
    return sorted(kept), f"{dataset.name}: left out as duplicate pictures: {some_of(dropped)}." if dropped else ""
