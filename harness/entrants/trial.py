"""Running one entry on a few images, by the round's own code and in a store that is thrown away."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from ..arena import Arena
from ..datasets import load_dataset
from ..entries import Entry, read_entry
from ..entries.discovery import Found
from ..rounds.dealing import DEFENSE_RUN_IMAGES, current_sources
from ..rounds.plan import ImageSet, Plan
from ..rounds.training_set import current_training_set
from ..rounds.worker import Worker, carry_out, secrets_of
from ..sandbox import Slot
from ..sandbox.slots import machine_slots
from ..store import CLEAN, Player, Result, Round, Store, open_store
from ..writing import scratch_folder


@dataclass(frozen=True)
class Trial:
    player: Player
    entry: Entry | None
    record: Round
    store: Store
    worker: Worker
    slot: Slot

    @property
    def full_size(self) -> int:
        """The images of this entry's largest job in a real round."""
        sources = self.record.sources
        return len(sources.ids) if self.player.kind == "defense" else max(len(b.sources) for b in sources.batches)

    def run(self, chosen: list[int], epsilon: int | None = None) -> Result:
        """One job on these sources, in this order."""
        assert self.entry
        sources = self.record.sources
        images = ImageSet([batch.pack for batch in sources.batches], chosen, "")
        targets = [sources.targets[source] for source in chosen] if self.player.kind == "targeted_attack" else None
        plan = Plan(self.record, [self.entry], has_gpu=self.slot.gpu is not None)
        cores = os.sched_getaffinity(0)
        try:
            return carry_out(self.worker, plan.task(self.entry, CLEAN, 0, images, epsilon, targets), self.slot)
        finally:
            os.sched_setaffinity(0, cores)

    def log(self, result: Result) -> str:
        return self.store.blobs.read_log(result.log) if result.log else ""


@contextmanager
def open_trial(arena: Arena, found: Found) -> Iterator[Trial]:
    settings, slot = arena.settings, machine_slots(arena.settings.limits, 1)[0]
    with scratch_folder() as folder, open_store(folder, write=True) as store:
        player, entry = read_entry(found, store, settings, slot.gpu is not None)
        # No more images are read than the largest job would hold.
        most = DEFENSE_RUN_IMAGES if player.kind == "defense" else settings.batch_size * len(set(settings.epsilons))
        count = min(most, settings.images or len(load_dataset(settings, arena.root).listing.ids))
        sample = replace(arena, settings=settings.model_copy(update={"images": count}))
        sources = current_sources(sample, store)
        training_set = current_training_set(sample, store, sources)
        record = Round(settings=settings, sources=sources, players=[player], runtime="", training_set=training_set)
        with closing(Worker(secrets_of(arena), store.blobs).prepare([entry] if entry else [], slot)) as worker:
            yield Trial(player, entry, record, store, worker, slot)
