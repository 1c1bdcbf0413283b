"""advarena train"""

import shlex
import sys
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer

from ...harness.errors import ArenaError
from ..options import Eps, FirstLabel, ImageSize


def train(
    dataset: Annotated[str, typer.Argument(help="`fashion`, or a folder or .npz as a round accepts.")],
    out: Annotated[Path, typer.Option(help="The .safetensors file to write.")],
    method: Annotated[str, typer.Option(help="standard or madry.")] = "standard",
    architecture: str = "convnet-16",
    epochs: int = 10,
    batch_size: int = 128,
    lr: Annotated[float, typer.Option(help="Peak learning rate.")] = 0.1,
    weight_decay: float = 5e-4,
    eps: Eps = 8 / 255,
    steps: Annotated[int, typer.Option(help="Steps of the inner attack.")] = 10,
    shift: Annotated[int, typer.Option(help="Move images at random by up to this many pixels.")] = 0,
    flip: Annotated[bool, typer.Option(help="Mirror images at random.")] = False,
    image_size: ImageSize = None,
    first_label: FirstLabel = None,
    seed: int = 0,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace --out if it exists.")] = False,
) -> None:
    """Train a classifier, plainly or adversarially."""
    if out.is_dir() or (out.exists() and not overwrite):
        raise ArenaError(f"{out} exists. Choose another --out, or pass --overwrite to replace a file.")
    out.parent.mkdir(parents=True, exist_ok=True)

    from ... import defenses, models
    from ...harness.settings import Settings
    from ..dataset_arrays import load_training_set
    from ..library_inputs import explained
    from ..terminal import notice, progress

    data = load_training_set(Settings(dataset=dataset, image_size=image_size, first_label=first_label))
    started = monotonic()
    with progress("steps") as update:

        def on_step(done: int, total: int, loss: float) -> None:
            update(done, total, (monotonic() - started) / done * (total - done), f"loss {loss:.3f}")

        with explained():
            recipe = defenses.Recipe(
                method=method,
                architecture=architecture,
                epochs=epochs,
                batch_size=batch_size,
                lr=lr,
                weight_decay=weight_decay,
                eps=eps,
                steps=steps,
                shift=shift,
                flip=flip,
                seed=seed,
            )
            model = defenses.train(data.pixels, data.labels, data.classes, recipe, on_step)
    models.save(model, out, command=shlex.join(["advarena", *sys.argv[1:]]))
    notice(f"Wrote {out}")
