"""What is played: a threat, an access and a scoring. A new one is a file in its folder, and a line in its table."""

from .access import ACCESSES
from .scorings import SCORINGS
from .threats import THREATS
from .tracks import TRACKS, Track

__all__ = ["ACCESSES", "SCORINGS", "THREATS", "TRACKS", "Track"]
