"""Freeing what neither the last round nor an entry in the drop folder uses."""

from dataclasses import dataclass

from ..arena import Arena
from ..entries import discover, read_entry
from ..entries.roster import is_excluded
from ..store import open_store


@dataclass(frozen=True)
class Freed:
    results: int
    files: int
    size: int


def tidy(arena: Arena) -> Freed:
    found = [item for item in discover(arena.submissions) if not is_excluded(item.name, arena.settings)]
    with open_store(arena.state, write=True) as store:
        record, plays = store.latest_round()
        if record is None:  # as after a repair, when nothing yet says which results are in use
            return Freed(0, 0, 0)
        used = {name for play in plays for name in (play.result.log, play.result.pack)}
        used |= {record.training_set, *(batch.pack for batch in record.sources.batches)}
        for item in found:
            entry = read_entry(item, store, arena.settings)[1]
            used |= entry.files if entry else set()
        results = store.forget_unplayed_results()  # first, so that a kill leaves no result without its files
        unused = [path for path in store.blobs.root.glob("*/*") if path.name not in used]
        size = sum(path.stat().st_size for path in unused)
        for path in unused:
            path.unlink()
    return Freed(results, len(unused), size)
