"""advarena logs"""

import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..options import ArenaFolder, WhichRound


def logs(
    entry: Annotated[str, typer.Argument(help="The entry's path below submissions/.")],
    folder: ArenaFolder = Path(),
    failed: Annotated[bool, typer.Option("--failed", help="Only the jobs that did not end well.")] = False,
    which: WhichRound = None,
) -> None:
    """Print what an entry's jobs wrote, with their verdicts and limits."""
    from ....harness.arena import open_arena
    from ....harness.common.text import printable
    from ....harness.entries.names import look_up
    from ....harness.scoring.advice import advise_entry
    from ....harness.scoring.verdicts import describe_job
    from ..stored import open_results
    from ..terminal import notice

    shown = open_results(open_arena(folder), which)
    matches = shown.require_matches()
    players = {player.name: player for player in matches.record.players}
    player = players[look_up(entry, players, "entry")]
    if player.verdict:
        print(f"== {player.verdict}: {player.detail}")
    for play in matches.plays:
        result = play.result
        if play.entry != player.name or (failed and result.verdict == "ok"):
            continue
        print(f"== {describe_job(play, matches.record.sources)}: {result.verdict} after {result.seconds:.1f} s")
        limits = ", ".join(f"{name} {held}" for name, held in result.limits.items())
        for line in filter(None, (result.detail, limits and f"limits: {limits}")):
            print(f"== {line}")
        if result.log:
            text = printable(shown.blobs.read_log(result.log).removesuffix("\n"), keep="\n\t")
            print(re.sub("^==", " ==", text, flags=re.MULTILINE))  # only our own lines start like that
        print()
    if advice := advise_entry(player, matches.plays_of[player.name], shown.blobs):
        sys.stdout.flush()
        notice(f"What to do: {advice}")
