"""Carrying out one task, in whichever thread the executor chose."""

import os
import tempfile
from pathlib import Path
from threading import Event, Lock

from ..arena import SETTINGS_FILE, Arena
from ..datasets import locate
from ..entries import Entry
from ..entries.layout import Layout, lay_out
from ..public_data import data_folder
from ..sandbox import Cancelled, Sandbox, Slot
from ..sandbox.bubblewrap import Bubblewrap
from ..store import Blobs, Result
from ..text import printable
from . import runtime
from .judging import judge
from .plan import Task
from .probe import probe
from .protocol import prepare_job, read_inputs

TRIES = 3


class Worker:
    def __init__(self, arena: Arena, blobs: Blobs, slot: Slot, entries: list[Entry]) -> None:
        """Raises HarnessError if the sandbox doesn't work, before any entry can be blamed for that."""
        assert blobs.scratch
        self.blobs, self.scratch = blobs, blobs.scratch
        self.cancel = Event()
        self.staged = self.scratch / "runtime"
        runtime.stage(self.staged)
        self.sandboxes: dict[bool, Sandbox] = {}  # by whether it runs images
        if any(entry.image is None for entry in entries):
            self.sandboxes[False] = Bubblewrap(_secrets(arena))
            probe(self.sandboxes[False], self.staged, slot)
        if any(entry.image for entry in entries):
            from ..sandbox.containers import Containers  # the SDK is slow to import

            self.sandboxes[True] = Containers(self.scratch)
        self._layouts: dict[str, Layout] = {}
        self._laying_out = Lock()

    def run(self, task: Task, slot: Slot) -> Result:
        os.sched_setaffinity(0, slot.cores)  # our own work for this job must not slow its neighbour either
        for _ in range(TRIES):
            try:
                return self._try(task, slot)
            except Cancelled:
                raise
            except Exception as error:  # whatever went wrong here, it must cost no other job its result
                detail = printable(str(error) or type(error).__name__)
        return Result("harness_error", detail)

    def _try(self, task: Task, slot: Slot) -> Result:
        inputs = read_inputs(task, self.blobs)
        # The folder's name shows in the job's mount table, so it is a random one.
        with tempfile.TemporaryDirectory(dir=self.scratch) as folder:
            job = prepare_job(task, inputs, self._layout(task.entry), self.staged, slot, Path(folder), self.blobs)
            outcome = self.sandboxes[job.image is not None].run(job, self.cancel)
        return judge(task, job, outcome, inputs, self.blobs)

    def _layout(self, entry: Entry) -> Layout:
        with self._laying_out:
            if entry.key not in self._layouts:
                self._layouts[entry.key] = lay_out(entry, self.blobs, Path(tempfile.mkdtemp(dir=self.scratch)))
            return self._layouts[entry.key]


def _secrets(arena: Arena) -> list[Path]:
    own = [arena.root, arena.root / SETTINGS_FILE, arena.state, arena.results, arena.submissions]
    harness = runtime.package_folder("harness")
    # The folder above the harness is the installed package, or the checkout with its history.
    datasets = [locate(arena.settings, arena.root), data_folder()]
    if arena.settings.training_set:  # unlike the copy that entries get, it may hold images of the round
        datasets.append(arena.root / Path(arena.settings.training_set).expanduser())
    return [*own, *datasets, harness, harness.parent, runtime.package_folder("submissions")]
