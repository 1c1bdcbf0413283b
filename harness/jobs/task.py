"""One job of one entry, with the key under which its result is found again."""

from dataclasses import dataclass

from ..arena.settings import Limits
from ..common.hashing import digest, draw
from ..entries import Entry
from ..game.access import Assignment, ImageSet
from ..store import Round

SEEDS = 2**31  # every library takes one below this


@dataclass(frozen=True)
class Task:
    """It holds no true label."""

    key: str
    entry: Entry
    assignment: Assignment
    opponent: str | None
    norm: str
    limits: Limits
    facts: dict[str, object]  # /task.json
    training_set: str | None

    @property
    def images(self) -> ImageSet:
        return self.assignment.images

    @property
    def makes_images(self) -> bool:
        return self.assignment.step == "perturb"


def make_task(record: Round, limits: Limits, entry: Entry, assignment: Assignment, opponent: str | None = None) -> Task:
    sources, limits = record.sources, limits.for_images(len(assignment.images.members))
    facts: dict[str, object] = {
        "classes": sources.classes,
        "first_label": sources.first_label,
        # By content and not by name, so that copies draw alike and a renamed entry keeps its results.
        "seed": draw(f"{sources.secret}:seed:{entry.digest}", 0) % SEEDS,
        "seconds": limits.seconds,
    }
    # Not the step, the opponent, the dataset's name or the length of the log, which change no result.
    inputs = (assignment.images.digest, record.rules.norm, assignment.epsilon, assignment.targets, record.training_set)
    gpu = entry.gets_gpu and (limits.gpu if limits.gpu and limits.gpu < 1 else True)
    key = digest(entry.key, inputs, facts, limits.model_dump(exclude={"log", "gpu"}), gpu)
    facts = {"dataset": sources.dataset} | facts
    return Task(key, entry, assignment, opponent, record.rules.norm, limits, facts, record.training_set)
