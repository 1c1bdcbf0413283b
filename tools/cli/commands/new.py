"""advarena new"""

import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from ....harness.common.errors import ArenaError
from ..given_models import ModelOptions
from ..option_groups import with_options
from ..options import ArenaFolder


@with_options(ModelOptions)
def new(
    kind: Annotated[str, typer.Argument(help="attack, targeted_attack or defense.")],
    name: Annotated[str, typer.Argument(help="Its path below submissions/, as TEAM/NAME.")],
    folder: ArenaFolder = Path(),
    model: Annotated[str | None, typer.Option(help="A checkpoint, FILE.py:CLASS, a zoo name or timm:NAME.")] = None,
    tf_slim: Annotated[
        bool, typer.Option("--tf-slim", help="The 2017 entry of this kind; add its checkpoints.")
    ] = False,
    **options: Any,
) -> None:
    """Write an entry that already works in this arena."""
    from ....harness.arena import open_arena
    from ....harness.game import TRACKS
    from ...scaffolding.entries import place_for, write_starter
    from ..terminal import notice

    arena, about_model = open_arena(folder), ModelOptions.take(options)
    track, place = place_for(arena, kind, name)
    if model and tf_slim:
        raise ArenaError("a tf-slim entry lists its checkpoints in its metadata.json, not in --model")
    if not model and about_model != ModelOptions():
        raise ArenaError("those options describe a model; name it with --model")
    given = None
    if model:
        from ..entry_models import entry_model  # imports torch

        given = entry_model(arena, TRACKS[track], model, about_model)
    script = write_starter(arena, track, place, given, tf_slim=tf_slim)
    notice(f"Edit {script}, and try it with: advarena check {shlex.quote(str(script.parent))}")
