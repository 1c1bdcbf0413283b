"""Which jobs a round needs, and when each can start."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ..entries import Entry
from ..hashing import digest, shuffled
from ..settings import Limits
from ..store import CLEAN, Kind, Result, Round
from .runtime import library_digest


@dataclass(frozen=True)
class ImageSet:
    """The input folder of a job."""

    packs: list[str]
    sources: list[int]  # in the order of the file names
    digest: str


@dataclass(frozen=True)
class Task:
    """One job. It holds no true label."""

    key: str
    entry: Entry
    kind: Kind
    opponent: str
    part: int
    images: ImageSet
    limits: Limits
    facts: dict[str, object]  # /task.json
    epsilon: int | None = None
    targets: list[int] | None = None
    training_set: str | None = None


def plays_on(clean_results: Iterable[Result]) -> bool:
    """Whether a defense goes on from the clean images to the attacks."""
    results = list(clean_results)
    return all(result.verdict != "timeout" for result in results) and any(len(result.sources) for result in results)


class Plan:
    """Hands out tasks as the results that they wait for come in."""

    def __init__(self, record: Round, entries: list[Entry], has_gpu: bool) -> None:
        self.record, self.sources, self.has_gpu = record, record.sources, has_gpu
        self.entries, self.library = entries, library_digest()
        self.kinds = {player.name: player.kind for player in record.players if player.kind}
        self.attacks = [entry for entry in entries if self.kinds[entry.name] != "defense"]
        self.defenses = [entry for entry in entries if self.kinds[entry.name] == "defense"]
        self.first_results: dict[str, dict[int, Result]] = defaultdict(dict)
        self.ready_attacks: dict[str, dict[int, ImageSet]] = {}
        self.ready_defenses: list[Entry] = []
        self.withdrawn: set[str] = set()

    def first_tasks(self) -> list[Task]:
        batches = self.sources.batches
        clean = self._defense_inputs([(batch.pack, batch.sources) for batch in batches])
        tasks = [self.task(entry, CLEAN, part, images) for entry in self.defenses for part, images in clean.items()]
        for entry in self.attacks:
            targeted = self.kinds[entry.name] == "targeted_attack"
            for part, batch in enumerate(batches):
                targets = [self.sources.targets[source] for source in batch.sources] if targeted else None
                images = ImageSet([batch.pack], batch.sources, batch.pack)
                tasks.append(self.task(entry, "", part, images, batch.epsilon, targets))
        return tasks

    def after(self, task: Task, result: Result) -> list[Task]:
        """The tasks that this result makes possible."""
        if task.opponent not in ("", CLEAN):
            return []
        name, is_defense = task.entry.name, task.kind == "defense"
        self.first_results[name][task.part] = result
        if len(self.first_results[name]) < len(self.sources.parts if is_defense else self.sources.batches):
            return []
        results = [result for _, result in sorted(self.first_results.pop(name).items())]
        if any(result.verdict == "harness_error" for result in results) or (is_defense and not plays_on(results)):
            self.withdrawn.add(name)
            return []

        if is_defense:
            self.ready_defenses.append(task.entry)
            pairs = [(task.entry, attack) for attack in self.ready_attacks]
        else:
            packs = [(result.pack, result.sources.tolist()) for result in results if result.pack]
            self.ready_attacks[name] = self._defense_inputs(packs)
            pairs = [(defense, name) for defense in self.ready_defenses]
        return [
            self.task(defense, attack, part, images)
            for defense, attack in pairs
            for part, images in self.ready_attacks[attack].items()
        ]

    def tasks_to_come(self) -> dict[str, int]:
        """For each defense, how many tasks are still to be handed out, if nothing more fails."""
        waiting = sum(a.name not in self.ready_attacks and a.name not in self.withdrawn for a in self.attacks)
        later, now = waiting * len(self.sources.parts), sum(map(len, self.ready_attacks.values()))
        ready = {entry.name for entry in self.ready_defenses}
        return {d.name: later + (0 if d.name in ready else now) for d in self.defenses if d.name not in self.withdrawn}

    def _defense_inputs(self, packs: list[tuple[str, list[int]]]) -> dict[int, ImageSet]:
        """One attack's images by part, each part in an order of its own that tells nothing of source or epsilon."""
        inputs = {}
        for part, (start, stop) in enumerate(self.sources.parts):
            held = {pack: inside for pack, sources in packs if (inside := [s for s in sources if start <= s < stop])}
            if members := sorted(source for sources in held.values() for source in sources):
                key = digest(self.sources.secret, list(held), start, stop)
                inputs[part] = ImageSet(list(held), [members[index] for index in shuffled(key, len(members))], key)
        return inputs

    def task(
        self,
        entry: Entry,
        opponent: str,
        part: int,
        images: ImageSet,
        epsilon: int | None = None,
        targets: list[int] | None = None,
    ) -> Task:
        settings, sources = self.record.settings, self.sources
        limits = settings.limits.for_images(len(images.sources))
        facts: dict[str, object] = {
            "dataset": sources.dataset,
            "classes": sources.classes,
            "first_label": sources.first_label,
            "seed": settings.seed,
            "seconds": limits.seconds,
        }
        runtime = (self.library if entry.image else self.record.runtime, self.has_gpu)
        inputs = (epsilon, targets, self.record.training_set)
        key = digest(entry.key, images.digest, inputs, facts, limits.model_dump(), runtime)
        return Task(key, entry, self.kinds[entry.name], opponent, part, images, limits, facts, *inputs)
