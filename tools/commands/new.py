"""advarena new"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ..options import ArenaFolder


def new(
    kind: Annotated[str, typer.Argument(help="attack, targeted_attack or defense.")],
    name: Annotated[str, typer.Argument(help="Its path below submissions/, as TEAM/NAME.")],
    folder: ArenaFolder = Path(),
    model: Annotated[str | None, typer.Option(help="A checkpoint from `train`, a zoo name or timm:NAME.")] = None,
    tf_slim: Annotated[
        bool, typer.Option("--tf-slim", help="The 2017 entry of this kind; add its checkpoints.")
    ] = False,
) -> None:
    """Write an entry that already works in this arena."""
    from ...harness.arena import open_arena
    from ..starters import write_starter
    from ..terminal import notice

    script = write_starter(open_arena(folder), kind, name, model, tf_slim=tf_slim)
    notice(f"Edit {script}, and try it with: advarena check {shlex.quote(str(script.parent))}")
