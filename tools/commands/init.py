"""advarena init"""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to make the arena.")],
    dataset: Annotated[str, typer.Option(help="A built-in name, a folder or an .npz file.")] = "fashion",
    baselines: Annotated[bool, typer.Option(help="Copy the baselines in.")] = True,
) -> None:
    """Make an arena."""
    from ...harness.settings import Settings
    from ..scaffold import create_arena
    from ..terminal import notice

    left_out = create_arena(folder, Settings(dataset=dataset), only=None if baselines else ())
    if left_out:
        notice(f"Left out these baselines, which have no model for this dataset: {', '.join(left_out)}.")
    notice(f"Drop entries into {folder / 'submissions'}/TEAM/, then run: advarena run {shlex.quote(str(folder))}")
