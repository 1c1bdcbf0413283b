"""The most that a run could have to do. Jobs that turn out alike, and entries that fail early, make it less."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import timedelta

from .schedule import Schedule


@dataclass(frozen=True)
class Forecast:
    jobs: dict[str, int]
    seconds: dict[str, float]  # if every job took its whole limit
    slots: int
    longest: float
    reused: int
    on_gpu: int  # how many of the slots may have one

    def __str__(self) -> str:
        cards = f" ({self.on_gpu} on a GPU)" if self.on_gpu else ""
        return (
            f"At most {sum(self.jobs.values())} jobs, {self.slots} at a time{cards}, in at most "
            f"{timedelta(seconds=round(self.longest))}. {self.reused} are done already."
        )


def forecast(schedule: Schedule, slots: int) -> Forecast:
    plan = schedule.plan
    later = Counter(plan.tasks_to_come())
    largest = max(len(job.images.members) for job in plan.whole_matchup)
    limits = [(task.entry.name, task.limits.seconds) for task in schedule.queue]
    limits += [(name, plan.limits.for_images(largest).seconds) for name in later.elements()]
    seconds: dict[str, float] = defaultdict(float)
    for name, limit in limits:
        seconds[name] += limit

    # Graham's bound: while a slot is idle, the chain of an attack's job and then a defense's is moving on.
    chain = (2 if later.total() else 1) * max((limit for _, limit in limits), default=0)
    total = sum(seconds.values())
    on_gpu = min(slots, len(schedule.gpus)) if any(entry.gets_gpu for entry in plan.entries) else 0
    longest = min(total, chain + (total - chain) / (on_gpu or slots))
    return Forecast(Counter(name for name, _ in limits), seconds, slots, longest, len(schedule.reused), on_gpu)
