"""Running one entry on a few images, by the round's own code and in a store that is thrown away."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from ..arena import Arena
from ..arena.settings import Settings
from ..common import images
from ..common.errors import HarnessError
from ..common.writing import scratch_folder
from ..datasets import load_dataset
from ..entries import Entry, read_entry
from ..entries.discovery import Found
from ..game import ACCESSES, TRACKS, Track
from ..game.access import Assignment, ImageSet
from ..jobs.task import make_task
from ..jobs.worker import Worker, carry_out, secrets_of
from ..runtime.installed import Installed
from ..sampling.sources import DEFENSE_RUN_IMAGES, current_sources
from ..sampling.training_set import current_training_set
from ..sandbox import Outcome, Slot
from ..sandbox.gpus import choose_gpus, share_for
from ..sandbox.slots import machine_slots, places
from ..scoring.advice import advise
from ..store import Epsilon, Player, Result, Round, Rules, Store, open_store
from ..store.packs import read_pack


@dataclass(frozen=True)
class Run:
    """One job of a trial."""

    chosen: list[int]  # in the order of the file names
    epsilon: Epsilon | None
    result: Result
    files: dict[str, bytes]  # as it wrote them
    log: str

    @property
    def answers(self) -> dict[int, int]:
        return dict(zip(self.result.sources.tolist(), self.result.labels.tolist(), strict=True))


@dataclass(frozen=True)
class Trial:
    player: Player
    entry: Entry | None
    record: Round
    settings: Settings
    installed: Installed
    store: Store
    worker: Worker
    slot: Slot
    outcomes: list[Outcome]  # the worker puts each here

    @property
    def track(self) -> Track:
        assert self.entry
        return TRACKS[self.entry.kind]

    @cached_property
    def first_jobs(self) -> list[Assignment]:
        return ACCESSES[self.record.rules.access].first_jobs(self.track, self.record.sources)

    @property
    def full_size(self) -> int:
        """The images of this entry's largest job in a real round."""
        return max(len(job.images.members) for job in self.first_jobs)

    def run(self, chosen: list[int], epsilon: Epsilon | None = None, pack: str | None = None) -> Run:
        """One job on these sources, in this order, or on these images of another `pack`."""
        assert self.entry
        shown = ImageSet([pack] if pack else self._packs(chosen), chosen, "")
        targets = [self.record.sources.targets[source] for source in chosen] if self.track.is_targeted else None
        job = replace(self.first_jobs[0], images=shown, epsilon=epsilon, targets=targets)
        cores, slot = os.sched_getaffinity(0), self.slot if self.entry.gets_gpu else Slot(self.slot.cores)
        try:
            result = carry_out(self.worker, make_task(self.record, self.settings.limits, self.entry, job), slot)
        finally:
            os.sched_setaffinity(0, cores)
        if result.verdict == "harness_error":
            raise self.our_fault(result.detail)
        outcome = self.outcomes.pop()
        return Run(chosen, epsilon, result, outcome.files, outcome.log.decode(errors="replace"))

    def our_fault(self, detail: str) -> HarnessError:
        advice = advise(self.player, "harness_error", detail)
        return HarnessError(f"{self.player.name} could not be tried, through no fault of its own: {detail}\n{advice}")

    def pngs(self, chosen: Sequence[int]) -> dict[int, bytes]:
        wanted = set(chosen)
        return dict(pair for pack in self._packs(chosen) for pair in read_pack(self.store.blobs, pack, wanted))

    def pixels(self, chosen: Sequence[int]) -> dict[int, images.Pixels]:
        return {source: images.decode(io.BytesIO(png)) for source, png in self.pngs(chosen).items()}

    def beside(self, found: Found) -> Trial:
        """Another entry, on the same images."""
        player, entry = read_entry(found, self.store, self.settings, self.installed, self.slot.gpu is not None)
        self.worker.prepare([entry] if entry else [], self.slot, filter(None, [self.slot.gpu]))
        return replace(self, player=player, entry=entry)

    def _packs(self, chosen: Sequence[int]) -> list[str]:
        return [batch.pack for batch in self.record.sources.batches if set(batch.sources) & set(chosen)]


@contextmanager
def open_trial(arena: Arena, found: Found) -> Iterator[Trial]:
    settings, slot = arena.settings, machine_slots(arena.settings.limits, 1)[0]
    with scratch_folder() as folder, open_store(folder, write=True) as store:
        player, entry = read_entry(found, store, settings, installed := Installed())
        sample = _sample_of(arena, is_attack=bool(entry and TRACKS[entry.kind].is_attack))
        sources = current_sources(sample, store)
        share = share_for(settings.limits.gpu, sources.shape, max(len(sources.ids), settings.images or 0))
        if gpus := choose_gpus(share, places(settings.limits), lambda message: None)[:1]:
            slot, (player, entry) = Slot(slot.cores, gpus[0]), read_entry(found, store, settings, installed, True)
        rules, training_set = (
            Rules(norm=settings.norm, access=settings.access),
            current_training_set(sample, store, sources),
        )
        record = Round(rules=rules, sources=sources, players=[player], training_set=training_set)
        outcomes: list[Outcome] = []
        with closing(Worker(secrets_of(arena), store.blobs, outcomes.append)) as worker:
            worker.prepare([entry] if entry else [], slot, gpus)
            yield Trial(player, entry, record, settings, installed, store, worker, slot, outcomes)


def _sample_of(arena: Arena, *, is_attack: bool) -> Arena:
    """No more images are read than the largest job would hold, unless a training set must be cleared of them all."""
    settings = arena.settings
    if settings.training_set:
        return arena
    most = settings.batch_size * len(set(settings.epsilons)) if is_attack else DEFENSE_RUN_IMAGES
    count = min(most, settings.images or len(load_dataset(settings, arena.root).listing.ids))
    return replace(arena, settings=settings.model_copy(update={"images": count}))
