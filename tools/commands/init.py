"""advarena init"""

import shlex
from pathlib import Path
from typing import Annotated

import typer


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to make the arena.")],
    dataset: Annotated[str, typer.Option(help="A public set's name, a folder or an .npz file.")] = "fashion",
    training_set: Annotated[str | None, typer.Option(help="Labelled images to offer entries.")] = None,
    baselines: Annotated[bool, typer.Option(help="Copy the baselines in.")] = True,
) -> None:
    """Make an arena."""
    from ...harness.public_data import CLASS_NAMES
    from ...harness.settings import Limits, Settings
    from ..scaffold import create_arena
    from ..terminal import notice

    # The 2017 limit is for ImageNet models, and the transfer baselines use all the time that they are given.
    limits = Limits(seconds=30) if dataset in CLASS_NAMES else Limits()
    left_out = create_arena(
        folder, Settings(dataset=dataset, training_set=training_set, limits=limits), only=None if baselines else ()
    )
    if left_out:
        notice(
            f"Left out these baselines, which lack a model for this dataset or a training set: {', '.join(left_out)}."
        )
    notice(f"Drop entries into {folder / 'submissions'}/TEAM/, then run: advarena run {shlex.quote(str(folder))}")
