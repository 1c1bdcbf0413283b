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
from ..given_models import BESIDE_A_RECIPE, ModelOptions, image_shape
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
    if stated.weights:  # the same as --init WEIGHTS --architecture NETWORK
        if not (network := recipe.init or stated.architecture) or (recipe.init and stated.architecture):
            raise ArenaError("--weights needs the network that they are for, in either --architecture or --init")
        recipe = replace(recipe, init=stated.weights, architecture=network)
        stated = replace(stated, weights=None, architecture=network)
    folder = out.with_name(f"{out.name.removesuffix('.safetensors')}.run")
    if out.is_dir() or (out.exists() and not overwrite):
        raise ArenaError(f"{out} exists. Choose another --out, or pass --overwrite to replace a file.")

    from .... import defenses, models
    from ....defenses.training.processes import is_leader
    from ....defenses.training.validation import Epoch
    from ....harness.arena.settings import Settings
    from ....models.own.opening import is_own, untrained
    from ....models.stated import Stated
    from ...datasets.arrays import load_arrays
    from ...datasets.pools import load_extra
    from ..terminal import notice, percent, progress

    is_new_and_own = not recipe.init and is_own(recipe.architecture)
    if is_new_and_own and options["normalise"] not in (None, "none"):
        raise ArenaError("an own network gets [0, 1] pixels as they are; to normalise them, state --mean and --std")
    if not recipe.init and not is_new_and_own and stated.describes_a_file():
        raise ArenaError(
            "--mean, --std, --input-size and --weights-key describe --init or an own network. Ours have --normalise."
        )
    source = Settings(dataset=dataset, images=images, image_size=image_size, first_label=first_label)
    data = load_arrays(source, "train")
    noise = recipe.sigma if recipe.method in UNDER_NOISE else 0
    start = stated.load_for(recipe.init, data, source, "train", noise) if recipe.init else None
    if start and stated.allow_mismatch:
        start.class_names = None  # it may be learning other classes now
    if is_new_and_own:
        with explained():
            as_stated = Stated.of(None, **stated.stated())
            start = untrained(recipe.architecture, image_shape(data), data.classes, recipe.seed, as_stated)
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
