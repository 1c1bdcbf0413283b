"""advarena score"""

import os
from pathlib import Path
from typing import Annotated

import typer

from ..options import ArenaFolder, AsJson, WhichRound

Entries = Annotated[list[str] | None, typer.Option(help="Only these: an entry, a team or a pattern. Repeatable.")]


def score(
    folder: ArenaFolder = Path(),
    as_json: AsJson = False,
    which: WhichRound = None,
    attack: Entries = None,
    defense: Entries = None,
    epsilon: Annotated[list[int] | None, typer.Option(help="Only the images of this epsilon. Repeatable.")] = None,
) -> None:
    """Score a stored round, or with filters a part of it. Runs nothing."""
    from ....harness.arena import open_arena
    from ....harness.publishing.results import refresh_tables
    from ....harness.publishing.tables import as_json as tables_as_json
    from ....harness.scoring.selection import standings_of
    from ..score_tables import print_breakdowns, print_heading, print_standings
    from ..stored import open_results
    from ..terminal import print_json

    arena = open_arena(folder)
    matches = open_results(arena, which).require_matches()
    tables = standings_of(matches, attack or (), defense or (), epsilon or ())
    if not (attack or defense or epsilon) and os.access(folder, os.W_OK):  # an archived arena can still be read
        refresh_tables(arena, matches, tables)
    if as_json:
        print_json(tables_as_json(tables) | ({"provisional": True} if matches.is_provisional else {}))
    else:
        print_heading(matches)
        print_standings(tables)
        print_breakdowns(tables)
