"""advarena rounds"""

from datetime import datetime
from pathlib import Path

from ..options import ArenaFolder, AsJson


def rounds(folder: ArenaFolder = Path(), as_json: AsJson = False) -> None:
    """List the rounds that are kept. Other commands show one with --round."""
    from ....harness.arena import open_arena
    from ....harness.common.files import some_of
    from ....harness.common.text import DATE
    from ....harness.rounds.showing import list_rounds
    from ..terminal import print_json, print_table

    rows = list_rounds(open_arena(folder))
    if as_json:
        print_json(rows)
    elif not rows:
        print("No round has been run here.")
    else:
        cells = (
            [
                row["number"],
                row["name"],
                f"{datetime.fromisoformat(row['finished']):{DATE}}" if row["finished"] else "not yet: provisional",
                row["entries"],
                row["images"],
                some_of(row["leaders"], 4),
            ]
            for row in rows
        )
        header = ("round", "name", "finished", "entries", "images", "first places")
        print_table("Rounds", header, cells, ("round", "entries", "images"))
