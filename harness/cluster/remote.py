"""What runs on a Dask worker. Its files last as long as the worker does."""

import atexit
import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Lock
from typing import Any

from ..common.errors import Damaged, HarnessError
from ..jobs.task import Task
from ..jobs.worker import Worker
from ..runtime.installed import Installed
from ..sandbox import Slot
from ..sandbox.engine import resolve_image
from ..sandbox.gpus import choose_gpus
from ..sandbox.slots import in_order_of_use, usable_cores
from ..store import Blobs, Result

_opening = Lock()
_workers: dict[str, Worker] = {}


@dataclass(frozen=True)
class Missing:
    worker: str
    files: list[str]


@dataclass(frozen=True)
class Done:
    result: Result
    files: dict[str, bytes]  # its log and images, by digest


class Call:
    def __init__(self, task: Task, runtime: str, share: float) -> None:
        self.task, self.runtime, self.share = task, runtime, share

    def run(self) -> Missing | Done:
        from distributed import get_worker

        task, entry = self.task, self.task.entry
        host: Any = get_worker()
        if Installed().digest != self.runtime:
            raise HarnessError(f"the worker {host.address} has other versions of Python, advarena or its packages")
        if entry.image_name and resolve_image(entry.image_name) != entry.image:
            raise HarnessError(f"the worker {host.address} has another version of the image {entry.image_name}")
        if files := lacking([*entry.files, *task.images.packs, *filter(None, [task.training_set])], host):
            return Missing(host.address, files)
        blobs, key = _blobs(host), f"{host.address} {self.runtime}"  # no library staged before an upgrade is used
        try:
            with _claimed_slot(task.limits.cpus, self.share) as slot:
                with _opening:
                    if key not in _workers:
                        _workers[key] = Worker([blobs.root.parent], blobs)
                        atexit.register(_workers[key].close)
                    worker = _workers[key].prepare([entry], slot, filter(None, [slot.gpu]))
                result = worker.attempt(task, slot, _Unwanted(host.state.tasks[host.get_current_task()]))
            return Done(result, {name: blobs.read(name) for name in (result.log, result.pack) if name})
        except (Damaged, OSError) as error:  # this machine's trouble, which the next try need not share
            _workers.pop(key, None)
            raise HarnessError(f"on the worker {host.address}: {error}") from None


class _Unwanted(Event):
    """Dask can't stop a running task. It only marks one whose client has let go of it, as after Ctrl-C."""

    def __init__(self, task_state: Any) -> None:
        super().__init__()
        self.task_state = task_state

    def is_set(self) -> bool:
        return bool(self.task_state.state == "cancelled")


def lacking(files: list[str], dask_worker: Any) -> list[str]:
    blobs = _blobs(dask_worker)
    return sorted({name for name in files if not blobs.has(name)})


def receive(pieces: list[tuple[str, int, bytes, bool]], dask_worker: Any) -> None:
    """Each is a file's digest, an offset, the bytes from there, and whether they are its last."""
    blobs = _blobs(dask_worker)
    assert blobs.scratch
    for name, offset, content, is_last in pieces:
        partial = blobs.scratch / name
        with partial.open("ab" if offset else "wb") as file:
            file.write(content)
        if is_last:
            blobs.adopt(partial, name)
            try:
                blobs.checked(name)
            except Damaged:
                raise HarnessError("a file was damaged on its way to the worker") from None


def _blobs(host: Any) -> Blobs:
    home = Path(host.local_directory) / "advarena"
    home.mkdir(mode=0o700, exist_ok=True)
    (home / "scratch").mkdir(exist_ok=True)
    return Blobs(home / "files", home / "scratch")


@contextmanager
def _claimed_slot(cpus: int, share: float) -> Iterator[Slot]:
    """Dask only counts resources. Which cores are whose is settled between all the workers of a machine."""
    folder = Path(tempfile.gettempdir()) / f"advarena-hardware-{os.geteuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    os.sched_setaffinity(0, os.sched_getaffinity(os.getpid()))  # this thread's last job narrowed it
    cores = in_order_of_use(usable_cores())
    gpus = choose_gpus(share, len(cores), print)
    if len(cores) < cpus:
        raise HarnessError("a worker offers more cores than it has")
    # By UUID, since two workers of one machine may each call their own card the first.
    seats = {index: f"{gpu.uuid}-{gpus[:index].count(gpu)}" for index, gpu in enumerate(gpus)}

    def claim(stack: ExitStack, names: dict[int, str], count: int) -> list[int]:
        claimed: list[int] = []
        for number, name in names.items():
            if len(claimed) < count:
                with suppress(BlockingIOError):
                    fcntl.flock(stack.enter_context((folder / name).open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
                    claimed.append(number)
        return claimed

    while True:
        with ExitStack() as stack:
            own, gpu = claim(stack, {core: f"core{core}" for core in cores}, cpus), claim(stack, seats, 1)
            if len(own) == cpus and len(gpu) == bool(share):
                yield Slot(tuple(own), gpus[gpu[0]] if gpu else None)
                return
        time.sleep(0.2)
