"""advarena init"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

PRACTICE_IMAGES = 1000  # all 10,000 of CIFAR-10 would take the baselines many hours


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to make the arena.")],
    dataset: Annotated[str, typer.Option(help="A public set's name, a folder or an .npz file.")] = "fashion",
    training_set: Annotated[str | None, typer.Option(help="Labelled images to offer entries.")] = None,
    baselines: Annotated[bool, typer.Option(help="Copy the baselines in.")] = True,
) -> None:
    """Make an arena."""
    from ....harness.arena.settings import Limits, Settings
    from ....harness.datasets.public import BUILT_IN, CLASS_NAMES, is_public
    from ...scaffolding.arenas import create_arena
    from ..terminal import notice

    # The 2017 limit is for ImageNet models, and the transfer baselines use all the time that they are given.
    limits = Limits(seconds=30) if dataset in CLASS_NAMES else Limits()
    images = PRACTICE_IMAGES if is_public(dataset) and dataset not in BUILT_IN else None
    settings = Settings(dataset=dataset, images=images, training_set=training_set, limits=limits)
    left_out = create_arena(folder, settings, only=None if baselines else ())
    notice(
        f"A round plays {f'a sample of {images:,} images' if images else 'every image'}; `images` in arena.toml sets "
        "how many. `advarena run --dry-run` counts the jobs, and says how many hours they can take."
    )
    if left_out:
        notice(
            f"Left out these baselines, which lack a model for this dataset or a training set: {', '.join(left_out)}."
        )
    notice(f"Drop entries into {folder / 'submissions'}/TEAM/, then run: advarena run {shlex.quote(str(folder))}")
