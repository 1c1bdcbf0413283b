"""advarena train"""

import shlex
import sys
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

import typer

from ....defenses.training.presets import PRESETS
from ....defenses.training.recipe import UNDER_NOISE, Recipe
from ....harness.common.errors import ArenaError
from ..given_models import BESIDE_A_RECIPE, ModelOptions
from ..option_groups import given, with_options
from ..options import FirstLabel, Images, ImageSize


@with_options(ModelOptions, only=BESIDE_A_RECIPE)
@with_options(Recipe)
def train(
    dataset: Annotated[str, typer.Argument(help="A public set's name, or a folder or .npz as a round accepts.")],
    out: Annotated[Path, typer.Option(help="The file for the best model. The run is kept beside it, in NAME.run.")],
    preset: Annotated[str | None, typer.Option(help=f"A paper's recipe to start from: {', '.join(PRESETS)}.")] = None,
    extra: Annotated[str | None, typer.Option(help="Pseudo-labelled images: a dataset or the RST pickle.")] = None,
    images: Images = None,
    image_size: ImageSize = None,
    first_label: FirstLabel = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace --out, and any other run of that name.")
    ] = False,
    **options: Any,
) -> None:
    """Train a classifier. The same command again goes on where it was stopped."""
    from ..explaining import explained

    if preset is not None and preset not in PRESETS:
        raise ArenaError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
    stated = ModelOptions.take(options)
    with explained():
        recipe = replace(
            PRESETS[preset] if preset else Recipe(), **given(options | {"architecture": stated.architecture})
        )
    if not recipe.init and stated.describes_a_file():
        raise ArenaError(
            "--mean, --std, --input-size and --weights-key describe --init. A new network has --normalise."
        )
    folder = out.with_name(f"{out.name.removesuffix('.safetensors')}.run")
    if out.is_dir() or (out.exists() and not overwrite):
        raise ArenaError(f"{out} exists. Choose another --out, or pass --overwrite to replace a file.")

    from .... import defenses, models
    from ....defenses.training.processes import is_leader
    from ....defenses.training.validation import Epoch
    from ....harness.arena.settings import Settings
    from ...datasets.arrays import load_arrays
    from ...datasets.pools import load_extra
    from ..terminal import notice, percent, progress

    source = Settings(dataset=dataset, images=images, image_size=image_size, first_label=first_label)
    data = load_arrays(source, "train")
    noise = recipe.sigma if recipe.method in UNDER_NOISE else 0
    start = stated.load_for(recipe.init, data, source, "train", noise) if recipe.init else None
    if start and stated.allow_mismatch:
        start.class_names = None  # it may be learning other classes now
    command = shlex.join(["advarena", *(word for word in sys.argv[1:] if word != "--overwrite")])
    first_step: list[tuple[int, float]] = []

    def on_step(done: int, total: int, loss: float) -> None:
        first_step[:] = first_step or [(done, monotonic())]
        since, started = first_step[0]
        left = (monotonic() - started) / (done - since) * (total - done) if done > since else None
        update(done, total, left, f"loss {loss:.3f}")

    def on_epoch(epoch: Epoch) -> None:
        scores = (
            f", {name} {percent(rate)}" for name in ("clean", "robust") if (rate := getattr(epoch, name)) is not None
        )
        notice(f"epoch {epoch.epoch}: loss {epoch.loss:.3f}{''.join(scores)}, {epoch.seconds:.0f} s")

    reports: dict[str, Any] = {"on_step": on_step, "on_epoch": on_epoch, "warn": notice}
    with progress("steps") as update, explained():
        model = defenses.train(
            data.pixels,
            data.labels,
            data.classes,
            recipe,
            extra=load_extra(extra, data) if extra else None,
            start=start,
            class_names=data.class_names,
            folder=folder,
            overwrite=overwrite,
            command=command,
            **(reports if is_leader() else {"warn": lambda message: None}),
        )
    if is_leader():
        models.save(model, out, command=command)
        notice(f"Wrote {out}. The last model, the log and the curve are in {folder}")
