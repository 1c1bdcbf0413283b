"""Freeing what no round that we keep, and no entry in the drop folder, uses."""

from collections.abc import Collection
from dataclasses import dataclass

from ..arena import Arena
from ..common.errors import ArenaError
from ..entries import discover, read_entry
from ..entries.roster import is_excluded
from ..publishing.results import published
from ..runtime.installed import Installed
from ..store import open_store
from .naming import find_round


@dataclass(frozen=True)
class Freed:
    rounds: int
    results: int
    files: int
    size: int


def tidy(arena: Arena, drop: Collection[str] = ()) -> Freed:
    """The latest finished round stays, with any unfinished one, and so do the named ones but for those to `drop`."""
    found = [item for item in discover(arena.submissions) if not is_excluded(item.name, arena.settings)]
    with open_store(arena.state, write=True) as store:
        headings = store.rounds.headings()
        dropped = {find_round(name, headings) for name in drop}
        if not headings or store.repairs:  # nothing yet says which results are in use
            return Freed(0, 0, 0, 0)
        if latest := dropped & (needed := {published(headings), headings[-1]}):
            raise ArenaError(f"{latest.pop().title} is the latest, and stays until another has finished")
        kept = [
            heading.number for heading in headings if heading in needed or (heading.name and heading not in dropped)
        ]

        used: set[str | None] = set()
        for record in map(store.rounds.record, kept):
            used |= {record.training_set, *(batch.pack for batch in record.sources.batches)}
        installed = Installed()
        for item in found:
            entry = read_entry(item, store, arena.settings, installed)[1]
            used |= entry.files if entry else set()
        store.rounds.discard(heading.number for heading in headings if heading.number not in kept)
        results = store.results.keep_only(row for number in kept for row in store.rounds.result_rows(number))
        used |= store.results.files()
        store.shrink()  # first, so that a kill leaves no result without its files
        unused = [path for path in store.blobs.root.glob("*/*") if path.name not in used]
        size = sum(path.stat().st_size for path in unused)
        for path in unused:
            path.unlink()
    return Freed(len(headings) - len(kept), results, len(unused), size)
