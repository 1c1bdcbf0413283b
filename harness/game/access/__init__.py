"""Which jobs does a matchup need, and what may the attack ask? Planning and scoring both take the answer from here."""

from collections.abc import Sequence
from typing import Protocol

from ...store import Result, Sources
from ..tracks import Track
from . import none
from .assignment import Assignment, ImageSet

__all__ = ["ACCESSES", "Access", "Assignment", "ImageSet"]


class Access(Protocol):
    def first_jobs(self, track: Track, sources: Sources) -> list[Assignment]:
        """Those that need no opponent."""

    def plays_on(self, track: Track, first_results: Sequence[Result]) -> bool:
        """Whether the entry goes on to meet the other side."""

    def matchup_jobs(self, attack_results: Sequence[Result], sources: Sources) -> list[Assignment]:
        """Those of any one defense against the attack with these first results."""

    def most_matchup_jobs(self, sources: Sources) -> list[Assignment]:
        """The same, if the attack delivers everything."""


ACCESSES: dict[str, Access] = {"none": none}
