"""advarena status"""

from dataclasses import asdict
from pathlib import Path

from ..options import ArenaFolder, AsJson, WhichRound


def status(folder: ArenaFolder = Path(), as_json: AsJson = False, which: WhichRound = None) -> None:
    """Show each entry's worst verdict."""
    from ....harness.arena import open_arena
    from ....harness.scoring.verdicts import Status, statuses
    from ..score_tables import print_heading, print_statuses
    from ..stored import open_results
    from ..terminal import print_json

    shown = open_results(open_arena(folder), which)
    rows = [row for row in statuses(shown.matches) if row.entry not in shown.new_entries] if shown.matches else []
    rows += [Status(name, None, None, "not run yet") for name in shown.new_entries]
    if as_json:
        print_json([asdict(row) for row in rows])
    else:
        if shown.matches:
            print_heading(shown.matches)
        print_statuses("Entries", rows)
