"""Carrying out one task on this machine, in whichever thread the executor chose."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from threading import Event, Lock
from typing import Protocol

from ..arena import SETTINGS_FILE, Arena
from ..datasets import locate
from ..entries import Entry
from ..entries.layout import Layout, lay_out
from ..errors import Damaged
from ..files import is_full_disk
from ..public_data import data_folder
from ..sandbox import Cancelled, Sandbox, Slot
from ..sandbox.bubblewrap import Bubblewrap
from ..store import Blobs, Result
from ..text import printable
from . import runtime
from .inputs import Inputs
from .judging import judge
from .materials import Material
from .plan import Task
from .probe import probe
from .protocol import prepare_job

TRIES = 3


class Executor(Protocol):
    cancel: Event

    def attempt(self, task: Task, slot: Slot) -> Result: ...

    def close(self) -> None: ...


def carry_out(executor: Executor, task: Task, slot: Slot) -> Result:
    for _ in range(TRIES):
        try:
            return executor.attempt(task, slot)
        except (Cancelled, Damaged):
            raise
        except Exception as error:  # whatever went wrong here, it must cost no other job its result
            if is_full_disk(error):  # but then no other job could keep one
                raise
            detail = printable(str(error) or type(error).__name__)
    return Result("harness_error", detail)


class Worker:
    def __init__(self, secrets: list[Path], blobs: Blobs) -> None:
        assert blobs.scratch
        harness = runtime.package_folder("harness")
        # The folder above the harness is the installed package, or the checkout with its history.
        self.secrets = [*secrets, data_folder(), harness, harness.parent, runtime.package_folder("submissions")]
        self.blobs, self.scratch = blobs, blobs.scratch
        self.cancel, self.inputs = Event(), Inputs(blobs)
        runtime.stage(staged := Path(tempfile.mkdtemp(dir=self.scratch)))
        self.staged = Material.as_it_is(staged)
        self.sandboxes: dict[bool, Sandbox] = {}  # by whether it runs images
        self._layouts: dict[str, tuple[Layout, Material]] = {}
        self._training_sets: dict[str, Material] = {}
        self._laying_out = Lock()

    def prepare(self, entries: Iterable[Entry], slot: Slot) -> "Worker":
        """Raises HarnessError if a sandbox that they need doesn't work, before any entry can be blamed for that."""
        needed = {entry.image is not None for entry in entries} - self.sandboxes.keys()
        if False in needed:
            probe(sandbox := Bubblewrap(self.secrets, self.scratch), self.staged.path, slot)
            self.sandboxes[False] = sandbox
        if True in needed:
            from ..sandbox.containers import Containers  # the SDK is slow to import

            self.sandboxes[True] = Containers(self.scratch)
        return self

    def close(self) -> None:
        for sandbox in self.sandboxes.values():
            sandbox.close()

    def attempt(self, task: Task, slot: Slot, cancel: Event | None = None) -> Result:
        os.sched_setaffinity(0, slot.cores)  # our own work for this job must not slow its neighbour either
        layout, materials = self._layout(task)
        # The folder's name shows in the job's mount table, so it is a random one.
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder, self.inputs.of(task) as inputs:
            job = prepare_job(task, inputs.path, layout, self.staged.path, slot, Path(folder), self.blobs)
            materials = [*materials, inputs, self.staged, Material.as_it_is(Path(folder))]
            try:
                # A job could disturb its own run, so that earns it only more tries, and the last one stands.
                for _ in range(TRIES):
                    outcome = self.sandboxes[job.image is not None].run(job, cancel or self.cancel)
                    if not outcome.disturbance:
                        break
            finally:
                for material in materials:
                    material.check()
            return judge(task, job, outcome, inputs.path, self.blobs)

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
