"""What every sandbox back end takes and gives. tests/harness/sandbox/test_conformance.py holds them to it."""

from dataclasses import dataclass, field
from pathlib import Path
from threading import Event
from typing import Literal, Protocol

from ..arena.settings import Limits
from .gpus import Gpu

Ending = Literal["exited", "not_started", "timeout", "out_of_memory", "out_of_disk"]


class Cancelled(Exception):
    """The caller gave up on the job, so it has no outcome."""


@dataclass(frozen=True)
class Slot:
    """Hardware that one job has to itself."""

    cores: tuple[int, ...]
    gpu: Gpu | None = None


@dataclass(frozen=True)
class Job:
    command: list[str]
    code: Path  # the job starts in /code, a throw-away copy of this folder
    mounts: dict[str, Path]  # read-only, by their place inside
    environment: dict[str, str]
    output_folder: str
    outputs: list[str]  # the only names that are read back from it
    max_output_bytes: int  # of each
    limits: Limits
    slot: Slot
    image: str | None = None  # a digest, for the container back end
    preload: tuple[str, ...] = ()  # slow libraries, whose import the job is not charged for
    may_start_warm: bool = True  # whether it ends in `python SCRIPT ...`, and they may be imported before that
    own_modules: frozenset[str] = frozenset()  # names that the script's own files would take from such libraries


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    exit_code: int  # 128 + N after signal N
    seconds: float
    log: bytes
    limits: dict[str, str]  # each limit, with what enforced it
    files: dict[str, bytes] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)  # outputs that were there but not read, and why
    strays: list[str] = field(default_factory=list)  # a few names in the output folder that nobody asked for
    disturbance: str = ""  # what may have ended it unfairly, though the job itself could be behind it


class Sandbox(Protocol):
    def run(self, job: Job, cancel: Event) -> Outcome:
        """Returns once every process of the job is dead. Raises HarnessError if the fault is not the job's."""
        ...

    def close(self) -> None: ...
