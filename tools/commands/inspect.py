"""advarena inspect"""

import sys
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Annotated

import typer

from ...harness.errors import ArenaError
from ..options import ArenaFolder

SHOWN_ROWS = 200


def inspect(
    folder: ArenaFolder = Path(),
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every row as CSV.")] = False,
    attack: Annotated[str | None, typer.Option(help="An attack's name, or `clean`.")] = None,
    defense: Annotated[str | None, typer.Option(help="A defense's name.")] = None,
    image: Annotated[str | None, typer.Option(help="An image's id in the dataset.")] = None,
    outcome: Annotated[str | None, typer.Option(help="correct, wrong, hit_target, no_image or no_label.")] = None,
    sheet: Annotated[Path | None, typer.Option(help="Draw the chosen images into this new .png file.")] = None,
) -> None:
    """List what each defense said of each image."""
    from ...harness.scoring.contact_sheet import save_contact_sheet
    from ...harness.scoring.export import write_csv
    from ...harness.scoring.inspection import ImageRow, class_title, image_rows
    from ..stored import open_results
    from ..terminal import notice, print_table

    if sheet and sheet.exists():
        raise ArenaError(f"{sheet} exists; choose another name for --sheet")
    snapshot = open_results(folder)
    matches = snapshot.require_matches()
    rows = image_rows(matches, attack, defense, image, outcome)
    first = list(islice(rows, SHOWN_ROWS))
    if sheet:
        if not first:
            raise ArenaError("no image passes these filters, so there is nothing to draw")
        save_contact_sheet(matches, snapshot.blobs, first, sheet)
        notice(f"Drew {len(first)} images into {sheet}")
    if as_csv:
        write_csv(sys.stdout, ImageRow._fields, chain(first, rows))
        return

    targeted = {player.name for player in matches.attacks if player.kind == "targeted_attack"}
    title = partial(class_title, matches.record.sources)
    cells = (
        [
            *row[:4],
            *map(title, (row.true_label, row.target_label if row.attack in targeted else None, row.predicted)),
            row.outcome,
        ]
        for row in first
    )
    print_table("Images", (*ImageRow._fields[:4], "true", "target", "predicted", "outcome"), cells, ["epsilon"])
    if next(rows, None):
        notice(f"These are the first {SHOWN_ROWS} rows. Filter them, or pass --csv for all.")
