"""advarena inspect"""

import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from ..options import ArenaFolder

TABLE_ROWS = 200


def inspect(
    folder: ArenaFolder = Path(),
    as_csv: Annotated[bool, typer.Option("--csv", help="Print every row as CSV.")] = False,
    attack: Annotated[str | None, typer.Option(help="An attack's name, or `clean`.")] = None,
    defense: Annotated[str | None, typer.Option(help="A defense's name.")] = None,
    image: Annotated[str | None, typer.Option(help="An image's id in the dataset.")] = None,
    outcome: Annotated[str | None, typer.Option(help="correct, wrong, hit_target, no_image or no_label.")] = None,
) -> None:
    """List what each defense said of each image."""
    from ...harness.scoring.export import write_csv
    from ...harness.scoring.inspection import ImageRow, image_rows
    from ..stored import open_results
    from ..terminal import notice, print_table

    rows = image_rows(open_results(folder).require_matches(), attack, defense, image, outcome)
    if as_csv:
        write_csv(sys.stdout, ImageRow._fields, rows)
        return
    print_table("Images", ImageRow._fields, islice(rows, TABLE_ROWS), ImageRow._fields[3:7])
    if next(rows, None):
        notice(f"These are the first {TABLE_ROWS} rows. Filter them, or pass --csv for all.")
