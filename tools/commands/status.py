"""advarena status"""

from dataclasses import asdict
from pathlib import Path

from ..options import ArenaFolder, AsJson


def status(folder: ArenaFolder = Path(), as_json: AsJson = False) -> None:
    """Show each entry's worst verdict."""
    from ...harness.scoring.verdicts import Status, statuses
    from ..score_tables import print_statuses
    from ..stored import open_results
    from ..terminal import print_json

    snapshot = open_results(folder)
    rows = statuses(snapshot.matches) if snapshot.matches else []
    rows += [Status(name, None, None, "not run yet") for name in snapshot.new_entries]
    if as_json:
        print_json([asdict(row) for row in rows])
    else:
        print_statuses("Entries", rows)
