"""The things that are stored. Changing one of these changes the store's format."""

from dataclasses import dataclass, field
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from ..settings import Settings

Kind = Literal["attack", "targeted_attack", "defense"]
KINDS: tuple[Kind, ...] = get_args(Kind)

# From best to worst.
Verdict = Literal["ok", "bad_output", "crashed", "timeout", "out_of_memory", "invalid", "harness_error"]

CLEAN = "clean"  # stands for the attack when a defense labels the untouched images


class Batch(BaseModel):
    """The sources of one attack run."""

    epsilon: int
    sources: list[int]
    pack: str


class Sources(BaseModel):
    """The round's images in shuffled order. Everywhere else a source is its position in these lists."""

    dataset: str
    classes: int
    first_label: int
    class_names: list[str] | None
    shape: tuple[int, int, int]
    secret: str  # keys every shuffle, and never enters a sandbox
    ids: list[str]
    labels: list[int]
    targets: list[int]
    epsilons: list[int]
    batches: list[Batch]
    parts: list[tuple[int, int]]  # start and stop of the sources of each defense run


class Player(BaseModel):
    """An entry as a round saw it. It has a verdict here only if it could not be started at all."""

    name: str
    team: str
    kind: Kind | None = None
    digest: str | None = None
    image: str | None = None  # the digest of its container's
    verdict: Verdict | None = None
    detail: str = ""


class Round(BaseModel):
    settings: Settings
    sources: Sources
    players: list[Player]
    benched: list[Player] = []  # excluded, or over their team's cap
    runtime: str
    training_set: str | None = None


def _nothing() -> NDArray[np.int64]:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Result:
    """How one job ended and what it delivered."""

    verdict: Verdict
    detail: str = ""
    seconds: float = 0.0
    limits: dict[str, str] = field(default_factory=dict)  # each limit, with what enforced it
    log: str | None = None
    pack: str | None = None  # an attack's images, clipped and re-encoded
    clipped: int = 0
    resized: int = 0
    sources: NDArray[np.int64] = field(default_factory=_nothing)  # those that got an image, or a label
    labels: NDArray[np.int64] = field(default_factory=_nothing)  # a defense's label for each of them
    distances: NDArray[np.int64] = field(default_factory=_nothing)  # an attack's L-inf for each, before clipping

    @property
    def seconds_allowed(self) -> float:
        """0 for a job that never started."""
        return float(self.limits.get("seconds", "0").partition(" ")[0])


@dataclass(frozen=True)
class Play:
    """A result's place in the round. `part` is a batch for an attack, and a part for a defense."""

    entry: str
    opponent: str  # empty for an attack, which has none while it runs
    part: int
    result: Result
