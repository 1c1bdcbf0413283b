"""advarena inspect"""

import sys
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from ....harness.common.errors import ArenaError
from ..options import ArenaFolder, WhichRound

SHOWN_ROWS = 200


def inspect(
    folder: ArenaFolder = Path(),
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every row as CSV.")] = False,
    attack: Annotated[
        list[str] | None, typer.Option(help="An entry, a team, a pattern or `clean`. Repeatable.")
    ] = None,
    defense: Annotated[list[str] | None, typer.Option(help="An entry, a team or a pattern. Repeatable.")] = None,
    image: Annotated[str | None, typer.Option(help="An image's id in the dataset.")] = None,
    outcome: Annotated[str | None, typer.Option(help="correct, wrong, hit_target, no_image or no_label.")] = None,
    sheet: Annotated[Path | None, typer.Option(help="Draw the chosen images into this new .png file.")] = None,
    which: WhichRound = None,
) -> None:
    """List what each defense said of each image."""
    from ....harness.arena import open_arena
    from ....harness.publishing.tables import write_csv
    from ....harness.report.contact_sheet import save_contact_sheet
    from ....harness.scoring.inspection import ImageRow, class_title, image_rows
    from ....harness.scoring.matches import track_of
    from ..score_tables import print_heading
    from ..stored import open_results
    from ..terminal import notice, print_table

    if sheet and sheet.exists():
        raise ArenaError(f"{sheet} exists; choose another name for --sheet")
    shown = open_results(open_arena(folder), which)
    matches = shown.require_matches()
    rows = image_rows(matches, attack or (), defense or (), image, outcome)
    first = list(islice(rows, SHOWN_ROWS))
    if sheet:
        if not first:
            raise ArenaError("no image passes these filters, so there is nothing to draw")
        save_contact_sheet(matches, shown.blobs, first, sheet)
        notice(f"Drew {len(first)} images into {sheet}")
    if as_csv:
        write_csv(sys.stdout, ImageRow._fields, chain(first, rows))
        return

    targeted = {player.name for player in matches.attacks if track_of(player).is_targeted}
    title = partial(class_title, matches.record.sources)
    cells = (
        [
            *row[:4],
            *map(title, (row.true_label, row.target_label if row.attack in targeted else None, row.predicted)),
            row.outcome,
        ]
        for row in first
    )
    print_heading(matches)
    print_table("Images", (*ImageRow._fields[:4], "true", "target", "predicted", "outcome"), cells, ["epsilon"])
    if next(rows, None):
        notice(f"These are the first {SHOWN_ROWS} rows. Filter them, or pass --csv for all.")
