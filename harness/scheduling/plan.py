"""Which jobs a round needs, and when each can start."""

from collections import defaultdict

from ..arena.settings import Limits
from ..entries import Entry
from ..game import ACCESSES, TRACKS
from ..game.access import Assignment
from ..jobs.task import Task, make_task
from ..store import Result, Round


class Plan:
    """Hands out tasks as the results that they wait for come in."""

    def __init__(self, record: Round, limits: Limits, entries: list[Entry]) -> None:
        self.record, self.limits, self.entries = record, limits, entries
        self.access, sources = ACCESSES[record.rules.access], record.sources
        self.first_jobs = {kind: self.access.first_jobs(track, sources) for kind, track in TRACKS.items()}
        self.whole_matchup = self.access.most_matchup_jobs(sources)
        self.attacks = [entry for entry in entries if TRACKS[entry.kind].is_attack]
        self.defenses = [entry for entry in entries if not TRACKS[entry.kind].is_attack]
        self.first_results: dict[str, dict[int, Result]] = defaultdict(dict)
        self.ready_attacks: dict[str, list[Assignment]] = {}
        self.ready_defenses: list[Entry] = []
        self.withdrawn: set[str] = set()

    def first_tasks(self) -> list[Task]:
        return [self._task(entry, job) for entry in self.defenses + self.attacks for job in self.first_jobs[entry.kind]]

    def after(self, task: Task, result: Result) -> list[Task]:
        """The tasks that this result makes possible."""
        if task.assignment.step == "matchup":
            return []
        entry, track = task.entry, TRACKS[task.entry.kind]
        self.first_results[entry.name][task.assignment.part] = result
        if len(self.first_results[entry.name]) < len(self.first_jobs[entry.kind]):
            return []
        results = [result for _, result in sorted(self.first_results.pop(entry.name).items())]
        if any(result.verdict == "harness_error" for result in results) or not self.access.plays_on(track, results):
            self.withdrawn.add(entry.name)
            return []

        if track.is_attack:
            self.ready_attacks[entry.name] = self.access.matchup_jobs(results, self.record.sources)
            pairs = [(defense, entry.name) for defense in self.ready_defenses]
        else:
            self.ready_defenses.append(entry)
            pairs = [(entry, attack) for attack in self.ready_attacks]
        return [self._task(defense, job, attack) for defense, attack in pairs for job in self.ready_attacks[attack]]

    def tasks_to_come(self) -> dict[str, int]:
        """For each defense, how many tasks are still to be handed out, if nothing more fails."""
        waiting = sum(a.name not in self.ready_attacks and a.name not in self.withdrawn for a in self.attacks)
        later, now = waiting * len(self.whole_matchup), sum(map(len, self.ready_attacks.values()))
        ready = {entry.name for entry in self.ready_defenses}
        return {d.name: later + (0 if d.name in ready else now) for d in self.defenses if d.name not in self.withdrawn}

    def _task(self, entry: Entry, job: Assignment, opponent: str | None = None) -> Task:
        return make_task(self.record, self.limits, entry, job, opponent)
