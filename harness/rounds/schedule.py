"""Running a plan: stored results are used as they are, and the rest go to free slots."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from statistics import fmean
from time import monotonic

from ..sandbox import Slot
from ..store import Result, Store
from .plan import Plan, Task
from .worker import Executor, carry_out

REFRESH_SECONDS = 1


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    seconds_left: float | None
    running: list[str]


class Schedule:
    def __init__(self, plan: Plan, store: Store) -> None:
        self.plan, self.store = plan, store
        self.queue: deque[Task] = deque()
        self.waiting: dict[str, list[Task]] = {}  # by key: tasks with the same content share one job
        self.results: dict[str, Result] = {}  # of this run, which tries nothing twice
        self.durations: dict[str, list[float]] = defaultdict(list)
        self.reused: set[str] = set()
        self._add(plan.first_tasks(), urgent=False)

    def run(self, worker: Executor, slots: list[Slot], report: Callable[[Progress], None]) -> None:
        free = slots[::-1]
        running: dict[Future[Result], tuple[Task, Slot, float]] = {}
        with ThreadPoolExecutor(len(slots)) as executor:
            try:
                while self.queue or running:
                    while self.queue and free:
                        task, slot = self.queue.popleft(), free.pop()
                        running[executor.submit(carry_out, worker, task, slot)] = (task, slot, monotonic())
                    report(self._progress(running.values(), len(slots)))
                    for future in wait(running, REFRESH_SECONDS, FIRST_COMPLETED).done:
                        task, slot, started = running.pop(future)
                        free.append(slot)
                        self.durations[task.entry.name].append(monotonic() - started)
                        self._finish(task.key, future.result())
            finally:
                worker.cancel.set()
        report(self._progress([], len(slots)))

    def _finish(self, key: str, result: Result) -> None:
        self.results[key] = result
        self.store.publish(key, result)
        for task in self.waiting.pop(key):
            self._add(self._record(task, result), urgent=True)
        self.store.commit()

    def _add(self, tasks: list[Task], *, urgent: bool) -> None:
        """Tasks that a result has just made possible are urgent, so that matchups finish as attacks do."""
        for task in tasks:
            if task.key in self.waiting:
                self.waiting[task.key].append(task)
            elif result := self.results.get(task.key) or self.store.cached(task.key):
                if task.key not in self.results:
                    self.reused.add(task.key)
                self._add(self._record(task, result), urgent=True)
            else:
                self.waiting[task.key] = [task]
                self.queue.insert(0 if urgent else len(self.queue), task)

    def _record(self, task: Task, result: Result) -> list[Task]:
        self.store.add_play(task.entry.name, task.opponent, task.part, task.key)
        return self.plan.after(task, result)

    def _progress(self, running: Iterable[tuple[Task, Slot, float]], slots: int) -> Progress:
        started = [(task.entry.name, at) for task, _, at in running]
        remaining = Counter(self.plan.tasks_to_come()) + Counter(task.entry.name for task in self.queue)
        done, seconds_left = len(self.results), None
        if self.durations:
            means = {name: fmean(times) for name, times in self.durations.items()}
            usual = fmean(means.values())
            queued = sum(count * means.get(name, usual) for name, count in remaining.items())
            under_way = sum(max(0, means.get(name, usual) - (monotonic() - at)) for name, at in started)
            seconds_left = (queued + under_way) / slots
        return Progress(done, done + len(started) + remaining.total(), seconds_left, [name for name, _ in started])
