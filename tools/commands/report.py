"""advarena report"""

from pathlib import Path
from typing import Annotated

import typer

from ..options import ArenaFolder


def report(
    folder: ArenaFolder = Path(),
    team: Annotated[list[str] | None, typer.Option(help="Write what this team may see instead.")] = None,
) -> None:
    """Write the HTML report from the stored results, and print where it is. Runs nothing."""
    from ...harness.arena import open_arena
    from ...harness.publishing import publish
    from ...harness.report import write_team_report
    from ...harness.scoring.standings import standings
    from ...harness.text import printable
    from ..stored import open_results
    from ..terminal import notice

    arena, snapshot = open_arena(folder), open_results(folder)
    if not team:
        print(publish(arena, snapshot).report)
        notice(f"That report shows the true labels. The one to publish is in {arena.results / 'public'}")
        return
    matches = snapshot.require_matches()
    tables = standings(matches)
    for name in team:
        print(printable(str(write_team_report(matches, tables, snapshot.blobs, arena.results, name))))
