"""advarena score"""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..options import ArenaFolder, AsJson

Entries = Annotated[list[str] | None, typer.Option(help="Only these: an entry, a team or a pattern. Repeatable.")]


def score(
    folder: ArenaFolder = Path(),
    as_json: AsJson = False,
    attack: Entries = None,
    defense: Entries = None,
    epsilon: Annotated[list[int] | None, typer.Option(help="Only the images of this epsilon. Repeatable.")] = None,
) -> None:
    """Score the stored results and write results/. With filters, score that part and write nothing. Runs nothing."""
    from ...harness.arena import open_arena
    from ...harness.scoring import export
    from ...harness.scoring.selection import selected_standings
    from ..score_tables import print_breakdowns, print_standings
    from ..stored import open_results
    from ..terminal import print_json

    matches = open_results(folder).require_matches()
    tables = selected_standings(matches, attack or (), defense or (), epsilon or ())
    if not (attack or defense or epsilon) and os.access(folder, os.W_OK):  # an archived arena can still be read
        export.write_results(matches, tables, open_arena(folder).results)
    if as_json:
        print_json(export.as_json(tables))
    else:
        print_standings(tables)
        print_breakdowns(tables)
