"""advarena tidy"""

from pathlib import Path

from ..options import ArenaFolder


def tidy(folder: ArenaFolder = Path()) -> None:
    """Free the stored results and files that the last round did not use."""
    from ...harness.arena import open_arena
    from ...harness.rounds import tidying
    from ...harness.settings import format_size

    freed = tidying.tidy(open_arena(folder))
    print(f"Freed {freed.results:,} results and {freed.files:,} files ({format_size(freed.size)}).")
