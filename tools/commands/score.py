"""advarena score"""

import os
from pathlib import Path

from ..options import ArenaFolder, AsJson


def score(folder: ArenaFolder = Path(), as_json: AsJson = False) -> None:
    """Score the stored results and write results/. Runs nothing."""
    from ...harness.arena import open_arena
    from ...harness.scoring import export
    from ...harness.scoring.standings import standings
    from ..score_tables import print_breakdowns, print_standings
    from ..stored import open_results
    from ..terminal import print_json

    tables = standings(open_results(folder).require_matches())
    if os.access(folder, os.W_OK):  # an archived arena can still be read
        export.write_results(tables, open_arena(folder).results)
    if as_json:
        print_json(export.as_json(tables))
    else:
        print_standings(tables)
        print_breakdowns(tables)
