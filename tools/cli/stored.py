"""How the commands that show results open them."""

from ...harness.arena import Arena
from ...harness.rounds.showing import Shown, open_round
from .terminal import notice


def open_results(arena: Arena, wanted: str | None = None, *, to_publish: bool = False) -> Shown:
    shown = open_round(arena, wanted, to_publish=to_publish)
    for message in shown.notices:
        notice(message)
    return shown
