"""Choosing where a run's jobs go."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from .rounds.run import Machines, Notify, ThisMachine
from .settings import Limits


@contextmanager
def open_machines(limits: Limits, jobs: int | None, scheduler: str | None, notify: Notify) -> Iterator[Machines]:
    if scheduler is None:
        yield ThisMachine(limits, jobs, notify)
        return
    from .cluster.client import Cluster  # Dask is an extra

    with closing(Cluster(scheduler, limits, jobs)) as cluster:
        yield cluster
