"""advarena certify"""

from pathlib import Path
from typing import Annotated, Any

import typer

from ....harness.common.errors import ArenaError
from ..given_models import ModelOptions, assumed
from ..option_groups import with_options
from ..options import AsJson, FirstLabel, Images, ImageSize, ModelName, TestImages, own_dataset

RADII_SHOWN = (0, 0.5, 1, 1.5, 2, 2.5, 3)  # in sigmas


@with_options(ModelOptions)
def certify(
    name: ModelName,
    sigma: Annotated[float, typer.Option(help="The noise, on [0, 1] pixels. Use the model's training noise.")] = 0.25,
    dataset: TestImages = None,
    images: Images = None,
    draws: Annotated[int, typer.Option(help="Noisy copies that bound the top class's share.")] = 10_000,
    selection_draws: Annotated[int, typer.Option(help="Noisy copies that choose the top class.")] = 100,
    alpha: Annotated[float, typer.Option(help="The chance that a certificate is wrong.")] = 0.001,
    curve: Annotated[Path | None, typer.Option(help="Draw certified accuracy into this new .svg file.")] = None,
    image_size: ImageSize = None,
    first_label: FirstLabel = None,
    seed: int = 0,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Certify L2 robustness by randomised smoothing."""
    dataset = dataset or own_dataset(name)
    if curve and curve.exists():
        raise ArenaError(f"{curve} exists; choose another name for --curve")

    import torch

    from .... import defenses
    from ....defenses.curves import line_chart
    from ....defenses.smoothing import ABSTAIN
    from ....harness.arena.settings import Settings
    from ....models.checkpoints import write_whole
    from ...datasets.arrays import as_images, load_arrays
    from ..explaining import explained
    from ..terminal import percent, print_json, print_table, progress

    data = load_arrays(
        source := Settings(dataset=dataset, images=images, image_size=image_size, first_label=first_label)
    )
    model = ModelOptions.take(options).load_for(name, data, source, noise=sigma)
    with explained(), progress("images") as update:
        result = defenses.certify(
            model,
            as_images(data.pixels),
            sigma=sigma,
            draws=draws,
            selection_draws=selection_draws,
            alpha=alpha,
            seed=seed,
            on_progress=lambda done, total: update(done, total, None, ""),
        )
    labels, abstentions = torch.tensor(data.labels), int((result.predicted == ABSTAIN).sum())
    radii = torch.linspace(0, 4 * sigma, 81, dtype=torch.float64).tolist()
    accuracies = [(radius, result.accuracy(labels, radius)) for radius in radii]
    if as_json:
        answers = [None if answer == ABSTAIN else answer + data.first_label for answer in result.predicted.tolist()]
        rows = zip((data.labels + data.first_label).tolist(), answers, result.radius.tolist(), strict=True)
        print_json(
            {"model": name, "dataset": dataset, "sigma": sigma, "draws": draws, "alpha": alpha, **assumed(model)}
            | {"abstentions": abstentions, "curve": [{"radius": r, "accuracy": a} for r, a in accuracies]}
            | {"images": [{"label": label, "predicted": answer, "radius": r} for label, answer, r in rows]}
        )
    else:
        header, per_pixel = ("L2 radius", "holds L-inf", "certified"), 255 / data.pixels[0].size ** 0.5
        shown = (sigma * share for share in RADII_SHOWN)
        cells = ((f"{r:.3f}", f"{r * per_pixel:.2f}/255", percent(result.accuracy(labels, r))) for r in shown)
        print_table(f"{len(labels):,} images, sigma {sigma:g}, {abstentions:,} abstentions", header, cells, header)
    if curve:
        write_whole(curve, line_chart({f"sigma {sigma:g}": accuracies}, "L2 radius", "certified accuracy").encode())
