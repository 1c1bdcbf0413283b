"""The organiser's side."""

import ipaddress
from collections import defaultdict
from contextlib import suppress
from threading import Event, Lock
from typing import Any
from urllib.parse import urlsplit

from ..arena import Arena
from ..arena.settings import Limits
from ..common.errors import ArenaError, HarnessError
from ..common.sizes import format_size
from ..entries import Entry
from ..jobs.task import Task
from ..runtime.installed import Installed
from ..sandbox import Cancelled, Slot
from ..sandbox.gpus import CORES_WORTH_A_JOB, WITHOUT, Gpu
from ..store import Blobs, Result
from . import remote

try:
    import distributed
except ImportError as error:
    raise ArenaError("--scheduler needs Dask: install advarena with its extra, as '.[cluster]'") from error

CHUNK = 2**26
POLL_SECONDS = 0.5
PATIENCE_SECONDS = 120  # for a worker that could take a job


class Cluster:
    def __init__(self, address: str, limits: Limits, jobs: int | None) -> None:
        check_transport(address)
        try:
            self.client: Any = distributed.Client(address, set_as_default=False, timeout=30)
        except (OSError, RuntimeError, TypeError, ValueError) as error:
            raise ArenaError(f"could not reach the scheduler at {address}: {error}") from error
        self.needs: dict[str, float] = {"cores": limits.cpus, "memory": limits.memory}
        self.share = 0.0
        if not (places := self.places()):
            self.close()
            wanted = f"{limits.cpus} cores and {format_size(limits.memory)} of memory"
            raise ArenaError(f'no worker offers {wanted}; start them with --resources "cores=N memory=BYTES"')
        self.slots = [Slot(())] * (jobs or places)

    def gpus(self, share: float | None) -> list[Gpu]:
        """These only count the places. A worker chooses the card."""
        self.share = 1 if share is None else share
        count = self.places(with_gpu=True) if self.share else 0
        if share and not count:
            raise HarnessError(f'no worker offers a GPU; start them with "GPU=N" among their --resources. {WITHOUT}')
        return [Gpu("")] * count if share or count * CORES_WORTH_A_JOB >= self.places() else []

    def executor(self, arena: Arena, jobs: list[tuple[Entry, int]], blobs: Blobs, gpus: list[Gpu]) -> ClusterWorker:
        return ClusterWorker(self, blobs, Installed().digest)

    def resources(self, *, with_gpu: bool) -> dict[str, float]:
        return self.needs | ({"GPU": self.share} if with_gpu else {})

    def places(self, *, with_gpu: bool = False) -> int:
        offers, needs = self._offers().values(), self.resources(with_gpu=with_gpu)
        return sum(int(min(offer.get(name, 0) / amount for name, amount in needs.items())) for offer in offers)

    def close(self) -> None:
        self.client.close()

    def _offers(self) -> dict[str, dict[str, float]]:
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        for address in workers:
            check_transport(address)
        return {address: worker["resources"] for address, worker in workers.items()}


class ClusterWorker:
    """Stands where a local worker would. Its call blocks while some machine of the cluster runs the job."""

    def __init__(self, cluster: Cluster, blobs: Blobs, runtime: str) -> None:
        self.cluster, self.blobs, self.runtime, self.cancel = cluster, blobs, runtime, Event()
        self.sending: dict[str, Lock] = defaultdict(Lock)

    def close(self) -> None:
        pass

    def attempt(self, task: Task, slot: Slot) -> Result:
        answer = self._submit(task, None)
        supplied = set()
        while isinstance(answer, remote.Missing):
            if answer.worker in supplied:
                raise HarnessError(f"the worker {answer.worker} loses the files that it is sent")
            supplied.add(answer.worker)
            with suppress(OSError, KeyError):  # if that worker has died, the job goes to another
                self._send(answer.worker, answer.files)
            answer = self._submit(task, answer.worker)
        for name, content in answer.files.items():
            if self.blobs.put(content) != name:
                raise HarnessError("a result was damaged on its way from the worker")
        return answer.result

    def _submit(self, task: Task, preferred: str | None) -> remote.Missing | remote.Done:
        where = {"workers": [preferred], "allow_other_workers": True} if preferred else {}
        # Dask would look into a dataclass for tasks of its own, so it gets a call that is sealed already.
        call = remote.Call(task, self.runtime, self.cluster.share if task.entry.gets_gpu else 0)
        needs = self.cluster.resources(with_gpu=task.entry.gets_gpu)
        future = self.cluster.client.submit(call.run, pure=False, resources=needs, **where)
        waited = 0.0
        try:
            while not self.cancel.is_set():
                # Not result(timeout): that also covers the download, which it would start again and again.
                with suppress(TimeoutError):
                    future.exception(POLL_SECONDS)
                if future.done():
                    answer: remote.Missing | remote.Done = future.result()
                    return answer
                waited += POLL_SECONDS
                if waited >= PATIENCE_SECONDS:
                    if not self.cluster.places(with_gpu=task.entry.gets_gpu):
                        raise HarnessError("the cluster has no worker left that could take the job")
                    waited = 0
            raise Cancelled
        finally:
            future.release()

    def _send(self, worker: str, files: list[str]) -> None:
        check_transport(worker)

        def on_worker(function: Any, *arguments: Any) -> Any:
            return self.cluster.client.run(function, *arguments, workers=[worker])[worker]

        with self.sending[worker]:  # another job may be sending it the same files
            pieces, size = [], 0
            for name in on_worker(remote.lacking, files):
                with self.blobs.checked(name).open("rb") as file:
                    while True:
                        offset, content = file.tell(), file.read(CHUNK)
                        pieces.append((name, offset, content, len(content) < CHUNK))
                        if (size := size + len(content)) >= CHUNK:
                            on_worker(remote.receive, pieces)
                            pieces, size = [], 0
                        if len(content) < CHUNK:
                            break
            on_worker(remote.receive, pieces)


def check_transport(address: str) -> None:
    """Whoever can reach an open Dask port can run any code there, and read the round's images."""
    parts = urlsplit(address if "://" in address else f"tcp://{address}")
    with suppress(ValueError):
        if (
            parts.scheme == "tls"
            or parts.hostname == "localhost"
            or ipaddress.ip_address(parts.hostname or "").is_loopback
        ):
            return
    raise ArenaError(f"{address} is not on loopback, so it must use TLS; see the manual's Cluster page")
