"""advarena tidy"""

from pathlib import Path
from typing import Annotated

import typer

from ..options import ArenaFolder


def tidy(
    folder: ArenaFolder = Path(),
    drop: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Free this named round too.")] = None,
) -> None:
    """Free the rounds that have no name, but for the latest, with all that only they used."""
    from ....harness.arena import open_arena
    from ....harness.common.sizes import format_size
    from ....harness.rounds import tidying

    freed = tidying.tidy(open_arena(folder), drop or ())
    rounds = f", and {freed.rounds:,} of the rounds" if freed.rounds else ""
    print(f"Freed {freed.results:,} results and {freed.files:,} files ({format_size(freed.size)}){rounds}.")
