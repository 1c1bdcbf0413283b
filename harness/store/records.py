"""The things that are stored. Changing one of these changes the store's format, and needs a step in upgrades.py."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from ..common.text import DATE

Kind = Literal["attack", "targeted_attack", "defense"]
Epsilon = int | float

# From best to worst.
Verdict = Literal["ok", "bad_output", "crashed", "timeout", "out_of_memory", "invalid", "harness_error"]

# What a job is for: an attack makes images, and a defense labels the clean ones or those of its opponent.
Step = Literal["perturb", "clean", "matchup"]


class SourceBatch(BaseModel):
    """The sources of one attack run."""

    epsilon: Epsilon
    sources: list[int]
    pack: str


class Sources(BaseModel):
    """The round's images in shuffled order. Everywhere else a source is its position in these lists."""

    dataset: str
    classes: int
    first_label: int
    class_names: list[str] | None
    shape: tuple[int, int, int]
    secret: str  # keys every shuffle and seed, and never enters a sandbox
    ids: list[str]
    labels: list[int]
    targets: list[int]
    epsilons: list[Epsilon]
    batches: list[SourceBatch]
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
    is_ranked: bool = True
    is_on_panel: bool = True  # all are, where there is no panel


class Rules(BaseModel):
    """All that scoring needs of the settings. The first three name rows of the tables in game/."""

    norm: str = "linf"
    access: str = "none"
    scoring: str = "rate"
    count_own_team: bool = False
    seed: int = 0


class Round(BaseModel):
    rules: Rules
    sources: Sources
    players: list[Player]
    benched: list[Player] = []  # those that did not play, each with the reason as its detail
    training_set: str | None = None
    # These are shown and compared, and nothing is computed from them. So a setting can be renamed without an upgrade.
    settings: dict[str, Any] = {}
    packages: dict[str, str] = {}  # the versions of those that some entry may use
    has_gpu: bool | None = None
    advarena: str | None = None


class Place(NamedTuple):
    """Where an entry ended, and its team if this was the team's best."""

    kind: Kind
    entry: str
    team: str
    rank: int
    team_rank: int | None


@dataclass(frozen=True)
class Heading:
    """Which round, and when."""

    number: int
    name: str | None
    started: datetime
    finished: datetime | None = None

    @property
    def title(self) -> str:
        return f"Round {self.number}" + (f" ({self.name})" if self.name else "")

    @property
    def date(self) -> str:
        return f"{self.finished or self.started:{DATE}}"

    def __str__(self) -> str:
        return f"{self.title}, {'finished' if self.finished else 'started'} {self.date}"


def _nothing() -> NDArray[Any]:
    return np.empty(0, np.int64)


@dataclass(frozen=True)
class Result:
    """How one job ended and what it delivered."""

    verdict: Verdict
    detail: str = ""
    seconds: float = 0.0
    seconds_allowed: float = 0.0  # 0 for a job that never started
    limits: dict[str, str] = field(default_factory=dict)  # for people: each limit, with what enforced it
    log: str | None = None
    pack: str | None = None  # an attack's images, within the budget and encoded again
    clipped: int = 0
    resized: int = 0
    sources: NDArray[np.int64] = field(default_factory=_nothing)  # those that got an image, or a label
    labels: NDArray[np.int64] = field(default_factory=_nothing)  # a defense's label for each of them
    distances: NDArray[np.float32] = field(default_factory=_nothing)  # an attack's change to each, before clipping
    row: int = 0  # in the database, once it is there


class Play(NamedTuple):
    """A result's place in the round. `part` tells apart the jobs that an entry has in one step."""

    entry: str
    step: Step
    opponent: str | None  # in a matchup
    part: int
    result: Result
