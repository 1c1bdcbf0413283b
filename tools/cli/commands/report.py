"""advarena report"""

from pathlib import Path
from typing import Annotated

import typer

from ..options import ArenaFolder, WhichRound


def report(
    folder: ArenaFolder = Path(),
    team: Annotated[
        list[str] | None,
        typer.Option(help="Write what this team may see instead. A pattern names several. Repeatable."),
    ] = None,
    which: WhichRound = None,
) -> None:
    """Write the HTML report of the latest finished round, and print where it is. Runs nothing."""
    from ....harness.arena import open_arena
    from ....harness.common.text import printable
    from ....harness.publishing.results import publish, publish_for_teams
    from ....harness.scoring.selection import standings_of
    from ..stored import open_results
    from ..terminal import notice

    arena = open_arena(folder)
    shown = open_results(arena, which, to_publish=True)
    matches = shown.require_matches()
    if team:
        for site in publish_for_teams(arena, matches, standings_of(matches), team):
            print(printable(str(site / "index.html")))
        return
    written = publish(arena, matches, standings_of(matches), shown.stale)
    print(written / "report" / "index.html")
    notice(f"That report shows the true labels. The one to publish is in {written / 'public'}")
