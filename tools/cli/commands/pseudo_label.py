"""advarena pseudo-label"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ....defenses.training.presets import PRESETS
from ....defenses.training.recipe import Recipe
from ....harness.common.errors import ArenaError
from ..given_models import BESIDE_A_RECIPE, ModelOptions
from ..option_groups import given, with_options
from ..options import FirstLabel, ImageSize

TRAINING = (
    "architecture", "epochs", "batch_size", "optimiser", "lr", "weight_decay", "label_smoothing", "shift", "flip",
    "cutout", "seed",
)  # fmt: skip


@with_options(ModelOptions, only=BESIDE_A_RECIPE)
@with_options(Recipe, only=TRAINING)
def pseudo_label(
    pool: Annotated[str, typer.Argument(help="A folder of pictures, .npy, .npz, tiny_images.bin or the RST pickle.")],
    labelled: Annotated[str, typer.Option(help="The dataset with true labels.")],
    out: Annotated[Path, typer.Option(help="The .npz to write. Progress is kept beside it, in NAME.run.")],
    test: Annotated[str | None, typer.Option(help="Drop near-copies of these. Default: a public set's own.")] = None,
    images: Annotated[int | None, typer.Option(min=2, help="Use only this many labelled images.")] = None,
    per_class: Annotated[int, typer.Option(min=1, help="Most images to pick for each class.")] = 50_000,
    copy_distance: Annotated[float | None, typer.Option(min=0, help="L2. Default: 7.843 at 32 x 32 x 3.")] = None,
    negatives: Annotated[Path | None, typer.Option(help="Rows of the pool that show none of the classes.")] = None,
    not_negatives: Annotated[Path | None, typer.Option(help="Rows that may show one; negatives are others.")] = None,
    most_negatives: Annotated[int, typer.Option(min=1, help="Draw at most this many of them.")] = 1_000_000,
    selector: Annotated[str | None, typer.Option(help="A trained selection model, or the preset rst-selector.")] = None,
    labeller: Annotated[str | None, typer.Option(help="A trained model, or the preset rst-labeller.")] = None,
    image_size: ImageSize = None,
    first_label: FirstLabel = None,
    **options: Any,
) -> None:
    """Pick images from an unlabelled pool and label them, for `train --extra`."""
    from ....harness.datasets.public import is_public, kept_at

    if out.exists():
        raise ArenaError(f"{out} exists; choose another --out")
    if test is None and not is_public(labelled):
        raise ArenaError("name the test images with --test, so that their copies stay out of training")
    if negatives and not_negatives:
        raise ArenaError("give --negatives or --not-negatives, not both")
    stated = ModelOptions.take(options)
    options["architecture"] = stated.architecture
    trains_labeller, trains_selector = (name is None or name in PRESETS for name in (labeller, selector))
    if trains_labeller and trains_selector and stated.describes_a_file():
        raise ArenaError("--weights, --mean, --std and the like describe a trained --labeller or --selector")
    if trains_labeller or (trains_selector and (negatives or not_negatives)):
        stated = replace(stated, architecture=None)  # it names the network to train

    import numpy as np

    from .... import defenses
    from ....harness.arena.settings import Settings
    from ....harness.common.writing import scratch_folder
    from ...datasets.arrays import load_arrays, save_arrays
    from ...datasets.pools import draw_negatives, open_pool, read_rows
    from ..explaining import explained
    from ..terminal import notice, progress

    def model_or_recipe(name: str | None) -> Any:
        if name is None or name in PRESETS:
            return replace(PRESETS[name] if name else Recipe(), **given(options))
        return stated.load_for(name, known, source, "train")

    source = Settings(dataset=labelled, images=images, image_size=image_size, first_label=first_label)
    known = load_arrays(source, "train")
    with explained():
        selecting, labelling = model_or_recipe(selector), model_or_recipe(labeller)
    held_back = load_arrays(
        Settings(dataset=test or str(kept_at(labelled, "test")), image_size=image_size), exact=False
    )
    folder = out.with_name(f"{out.name.removesuffix('.npz')}.run")
    folder.mkdir(parents=True, exist_ok=True)
    with scratch_folder(folder) as scratch, explained(), progress("") as update:
        opened = open_pool(pool, known.pixels.shape[1:], scratch)
        rows = None
        if listed := negatives or not_negatives:
            rows = draw_negatives(opened.count, read_rows(listed), most_negatives, are_listed=negatives is not None)
        result = defenses.pseudo_label(
            opened,
            known.pixels,
            known.labels,
            known.classes,
            test=held_back.pixels,
            per_class=per_class,
            copy_distance=copy_distance,
            negatives=rows,
            selector=selecting,
            labeller=labelling,
            folder=folder,
            on_progress=lambda stage, done, total: update(done, total, None, stage),
        )
    labels = result.labels + known.first_label
    save_arrays(out, images=result.images, labels=labels, pool_rows=result.rows, **known.about_classes())
    counts = np.bincount(result.labels, minlength=known.classes)
    notice(f"Wrote {out}: {counts.sum():,} of {opened.count:,} images, {counts.min():,} to {counts.max():,} a class.")
