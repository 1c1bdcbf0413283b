"""How the commands that show results open them."""

from pathlib import Path

from ..harness.arena import open_arena
from ..harness.scoring.snapshot import Snapshot, take_snapshot
from .terminal import notice


def open_results(folder: Path) -> Snapshot:
    snapshot = take_snapshot(open_arena(folder))
    for message in snapshot.notices:
        notice(message)
    return snapshot
