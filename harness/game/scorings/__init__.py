"""What does one image of one matchup pay, from 0 to 1, and who counts as an opponent?"""

from typing import Any, Protocol

from numpy.typing import NDArray

from ..outcomes import Mask, Meeting, Turnout
from . import final2017, rate


class Scoring(Protocol):
    KNOWS_TEAMS: bool  # whether opposing teams weigh the same, and a team's own matchups are borrowed

    def pay(self, meeting: Meeting) -> tuple[NDArray[Any], NDArray[Any]]:
        """To the attack and to the defense, each [defense, image]."""

    def opponents(self, turnout: Turnout) -> tuple[Mask, Mask]:
        """Among the attacks, and among the defenses."""


SCORINGS: dict[str, Scoring] = {"rate": rate, "2017": final2017}
