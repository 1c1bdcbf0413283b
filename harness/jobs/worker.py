"""Carrying out one task on this machine, in whichever thread the executor chose."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property
from itertools import product
from pathlib import Path
from threading import Event, Lock
from typing import Protocol

from ..arena import SETTINGS_FILE, Arena
from ..arena.settings import Limits
from ..common.errors import Damaged
from ..common.files import is_full_disk
from ..common.text import printable
from ..datasets import locate
from ..datasets.public import data_folder
from ..entries import Entry
from ..entries.layout import Layout, lay_out
from ..entries.preloading import preloadable
from ..runtime.library import package_folder
from ..sandbox import Cancelled, Outcome, Sandbox, Slot
from ..sandbox.bubblewrap import LEAST_WARM_MEMORY, Bubblewrap
from ..sandbox.gpus import Gpu
from ..sandbox.warm import Launchers
from ..store import Blobs, Result
from . import staging
from .inputs import Inputs
from .judging import judge
from .materials import Material
from .probe import probe, prove_gpu
from .protocol import prepare_job
from .task import Task

TRIES = 3


class Executor(Protocol):
    cancel: Event

    def attempt(self, task: Task, slot: Slot) -> Result: ...

    def close(self) -> None: ...


def carry_out(executor: Executor, task: Task, slot: Slot) -> Result:
    for _ in range(TRIES):
        try:
            return executor.attempt(task, slot)
        except Cancelled, Damaged:
            raise
        except Exception as error:  # whatever went wrong here, it must cost no other job its result
            if is_full_disk(error):  # but then no other job could keep one
                raise
            detail = printable(str(error) or type(error).__name__)
    return Result("harness_error", detail)


class Worker:
    def __init__(
        self, secrets: list[Path], blobs: Blobs, observe: Callable[[Outcome], None] = lambda outcome: None
    ) -> None:
        """`observe` is shown what each job wrote, before that is held to the budget."""
        assert blobs.scratch
        self.observe = observe
        harness = package_folder("harness")
        # The folder above the harness is the installed package, or the checkout with its history.
        self.secrets = [*secrets, data_folder(), harness, harness.parent, package_folder("submissions")]
        self.blobs, self.scratch = blobs, blobs.scratch
        self.cancel, self.inputs = Event(), Inputs(blobs)
        self.launchers = Launchers(self.scratch)
        self.sandboxes: dict[bool, Sandbox] = {}  # by whether it runs images
        self._layouts: dict[str, tuple[Layout, Material]] = {}
        self._training_sets: dict[str, Material] = {}
        self._laying_out = Lock()
        self._works_warm: dict[tuple[str, tuple[str, ...], str | None], bool] = {}  # by card, libraries and image

    @cached_property
    def staged(self) -> Material:
        staging.stage(folder := Path(tempfile.mkdtemp(dir=self.scratch)))
        return Material.as_it_is(folder)

    def warm_up(self, jobs: Iterable[tuple[Entry, int]], slots: list[Slot], limits: Limits) -> None:
        """Start importing what most of those jobs need, also on slots that will have to wait for their first one."""
        needs: Counter[tuple[str, ...]] = Counter()
        for entry, count in jobs:
            preload, may_start_warm = preloadable(entry, self.blobs)
            if may_start_warm and not entry.gets_gpu and limits.memory >= LEAST_WARM_MEMORY:
                needs[preload] += count
        for preload, count in needs.most_common(1):
            for slot in slots[:count]:
                self.launchers.start(slot, preload, staging.environment(limits, None))

    def prepare(self, entries: list[Entry], slot: Slot, gpus: Iterable[Gpu] = ()) -> Worker:
        """Raises HarnessError if a sandbox that they need doesn't work, before any entry can be blamed for that."""
        staged = self.staged.path
        needed = {entry.image is not None for entry in entries} - self.sandboxes.keys()
        if False in needed:
            probe(sandbox := Bubblewrap(self.secrets, self.scratch, self.launchers), staged, slot)
            self.sandboxes[False] = sandbox
        if True in needed:
            from ..sandbox.containers import Containers  # the SDK is slow to import

            self.sandboxes[True] = Containers(self.scratch)
        self._prove([entry for entry in entries if entry.gets_gpu], slot, {gpu.uuid: gpu for gpu in gpus})
        return self

    def _prove(self, entries: list[Entry], slot: Slot, cards: dict[str, Gpu]) -> None:
        kinds = {(preloadable(entry, self.blobs)[0], entry.image) for entry in entries}
        for (uuid, gpu), (preload, image) in product(cards.items(), kinds):
            if (uuid, preload, image) not in self._works_warm:
                sandbox, place = self.sandboxes[image is not None], Slot(slot.cores, gpu)
                self._works_warm[uuid, preload, image] = prove_gpu(sandbox, self.staged.path, place, preload, image)

    def close(self) -> None:
        self.launchers.close()
        for sandbox in self.sandboxes.values():
            sandbox.close()

    def attempt(self, task: Task, slot: Slot, cancel: Event | None = None) -> Result:
        os.sched_setaffinity(0, slot.cores)  # our own work for this job must not slow its neighbour either
        layout, materials = self._layout(task)
        # The folder's name shows in the job's mount table, so it is a random one.
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder, self.inputs.of(task) as inputs:
            job = prepare_job(task, inputs.path, layout, self.staged.path, slot, Path(folder), self.blobs)
            if slot.gpu and not self._works_warm[slot.gpu.uuid, job.preload, job.image]:
                job = replace(job, may_start_warm=False)
            materials, copies = [*materials, Material.as_it_is(Path(folder))], [inputs, self.staged]
            self.launchers.settle(slot)
            try:
                # A job could disturb its own run, so that earns it only more tries, and the last one stands.
                for _ in range(TRIES):
                    outcome = self.sandboxes[job.image is not None].run(job, cancel or self.cancel)
                    if not outcome.disturbance:
                        break
            finally:
                for material in materials:
                    material.check()
                for material in copies:  # which have many files, that nothing else links to
                    material.check_folders()
            self.observe(outcome)
            result = judge(task, job, outcome, inputs.path, self.blobs)
            for material in copies if result.verdict != "ok" else ():
                material.check()
            return result

    def _layout(self, task: Task) -> tuple[Layout, list[Material]]:
        entry, offered = task.entry, task.training_set
        with self._laying_out:
            if entry.key not in self._layouts:
                layout = lay_out(entry, self.blobs, folder := Path(tempfile.mkdtemp(dir=self.scratch)))
                self._layouts[entry.key] = layout, Material.as_it_is(folder)
            if offered and offered not in self._training_sets:
                self._training_sets[offered] = Material.as_it_is(self.blobs.checked(offered))
            layout, own = self._layouts[entry.key]
            return layout, [own, self._training_sets[offered]] if offered else [own]


def secrets_of(arena: Arena) -> list[Path]:
    own = [arena.root, arena.root / SETTINGS_FILE, arena.state, arena.results, arena.submissions]
    if arena.settings.training_set:  # unlike the copy that entries get, it may hold images of the round
        own.append(arena.root / Path(arena.settings.training_set).expanduser())
    return [*own, locate(arena.settings, arena.root)]
