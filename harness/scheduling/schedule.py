"""Running a plan: stored results are used as they are, and the rest go to free slots."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from statistics import fmean
from time import monotonic

from ..jobs.task import Task
from ..jobs.worker import Executor, carry_out
from ..sandbox import Slot
from ..sandbox.gpus import Gpu
from ..store import Play, Result, Store
from .plan import Plan

REFRESH_SECONDS = 1


@dataclass(frozen=True)
class Progress:
    done: int
    total: int
    seconds_left: float | None
    running: list[str]


class Schedule:
    def __init__(self, plan: Plan, store: Store, conditions: str, gpus: list[Gpu]) -> None:
        """`conditions` stands for what can't spoil a success, but may mend or explain a failure."""
        self.plan, self.store, self.conditions, self.gpus = plan, store, conditions, gpus
        self.queue: deque[Task] = deque()
        self.waiting: dict[str, list[Task]] = {}  # by key: tasks with the same content share one job
        self.results: dict[str, Result] = {}  # of this run, which tries nothing twice
        self.durations: dict[str, list[float]] = defaultdict(list)
        self.reused: set[str] = set()
        self.retried: set[str] = set()
        self._add(plan.first_tasks(), urgent=False)

    def run(self, worker: Executor, slots: list[Slot], report: Callable[[Progress], None]) -> None:
        free, cards = list(slots), list(self.gpus)
        running: dict[Future[Result], tuple[Task, Slot, float]] = {}
        with ThreadPoolExecutor(len(slots)) as executor:
            try:
                while self.queue or running:
                    while free and (task := self._next(has_card=bool(cards))):
                        # From opposite ends, so that few slots need a launcher of each kind.
                        slot = Slot(free.pop().cores, cards.pop(0)) if task.entry.gets_gpu else free.pop(0)
                        running[executor.submit(carry_out, worker, task, slot)] = (task, slot, monotonic())
                    report(self._progress(running.values(), len(slots)))
                    for future in wait(running, REFRESH_SECONDS, FIRST_COMPLETED).done:
                        task, slot, started = running.pop(future)
                        if slot.gpu:
                            cards.append(slot.gpu)
                        free.insert(len(free) if slot.gpu else 0, Slot(slot.cores))
                        self.durations[task.entry.name].append(monotonic() - started)
                        self._finish(task.key, future.result())
            finally:
                worker.cancel.set()
        report(self._progress([], len(slots)))

    def _next(self, *, has_card: bool) -> Task | None:
        """A job that waits for a card holds up none that needs only cores."""
        for index, task in enumerate(self.queue):
            if has_card or not task.entry.gets_gpu:
                del self.queue[index]
                return task
        return None

    def _finish(self, key: str, result: Result) -> None:
        self.results[key] = result = self.store.results.add(key, self.conditions, result)
        for task in self.waiting.pop(key):
            self._add(self._record(task, result), urgent=True)
        self.store.commit()

    def _add(self, tasks: list[Task], *, urgent: bool) -> None:
        """Tasks that a result has just made possible are urgent, so that matchups finish as attacks do."""
        for task in tasks:
            if task.key in self.waiting:
                self.waiting[task.key].append(task)
            elif result := self.results.get(task.key) or self._stored(task.key):
                if task.key not in self.results:
                    self.reused.add(task.key)
                self._add(self._record(task, result), urgent=True)
            else:
                self.waiting[task.key] = [task]
                self.queue.insert(0 if urgent else len(self.queue), task)

    def _stored(self, key: str) -> Result | None:
        result, conditions = self.store.results.cached(key) or (None, "")
        if result and result.verdict != "ok" and conditions != self.conditions:
            self.retried.add(key)
            return None
        return result

    def _record(self, task: Task, result: Result) -> list[Task]:
        job = task.assignment
        self.store.rounds.add_play(Play(task.entry.name, job.step, task.opponent, job.part, result))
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
