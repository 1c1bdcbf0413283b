"""advarena evaluate"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import typer

from ....harness.common.errors import ArenaError
from ..given_models import ModelOptions, assumed
from ..option_groups import with_options
from ..options import (
    AsJson,
    EpsInNorm,
    FirstLabel,
    Images,
    ImageSize,
    ModelName,
    NormName,
    TestImages,
    eps_in,
    own_dataset,
)


@with_options(ModelOptions)
def evaluate(
    name: ModelName,
    dataset: TestImages = None,
    eps: EpsInNorm = None,
    norm: NormName = "linf",
    images: Images = None,
    attack: Annotated[str, typer.Option(help="One attack, such as pgd-20, apgd, square or autoattack.")] = "ladder",
    steps: Annotated[int | None, typer.Option(min=1, help="Of that attack, or of runs added to the ladder.")] = None,
    restarts: Annotated[int | None, typer.Option(min=1, help="Random starts, likewise.")] = None,
    targets: Annotated[
        str | None, typer.Option(metavar="random|dataset|LABEL", help="Only reaching this wrong class is a success.")
    ] = None,
    surrogate: Annotated[
        list[str] | None, typer.Option(metavar="MODEL", help="A similar model to borrow gradients from. Repeatable.")
    ] = None,
    resume: Annotated[Path | None, typer.Option(help="Keep progress in this file, and go on from it.")] = None,
    save: Annotated[Path | None, typer.Option(help="Write the adversarial images to this new .npz file.")] = None,
    image_size: ImageSize = None,
    first_label: FirstLabel = None,
    seed: int = 0,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Measure a model's robust accuracy."""
    from ....harness.arena.settings import Settings

    dataset, eps = dataset or own_dataset(name), eps_in(norm, eps)
    if save and save.exists():
        raise ArenaError(f"{save} exists; choose another name for --save")
    for path in filter(None, (save, resume)):
        path.parent.mkdir(parents=True, exist_ok=True)

    import torch

    from .... import attacks
    from ...datasets.arrays import as_images, load_arrays, save_arrays
    from ...datasets.targets import with_targets
    from ...suiting.check import Pairing
    from ..explaining import explained
    from ..terminal import notice, percent, print_json, print_table, progress

    data = load_arrays(
        source := Settings(dataset=dataset, images=images, image_size=image_size, first_label=first_label)
    )
    stated = ModelOptions.take(options)
    model = stated.load_for(name, data, source)
    surrogates = {other: ModelOptions().load(other) for other in surrogate or ()}
    as_the_model = replace(
        data, classes=model.spec.classes, class_names=tuple(model.class_names or ()) or data.class_names
    )
    for other, net in surrogates.items():
        Pairing(net, as_the_model, other, name).align_classes(stated.allow_mismatch, notice)
    if targets is not None:
        data = with_targets(data, targets, seed)
    with explained(), progress("images") as update:
        result = attacks.evaluate(
            model,
            as_images(data.pixels),
            torch.tensor(data.labels),
            eps=eps,
            norm=norm,
            attack=attack,
            steps=steps,
            restarts=restarts,
            targets=None if targets is None else torch.tensor(data.targets),
            surrogate=list(surrogates.values()) or None,
            seed=seed,
            resume=resume,
            on_progress=lambda stage, done, total: update(done, total, None, stage),
        )
    if save:  # floats, since rounding to 8 bits could undo a success
        pictures = result.adversarial.permute(0, 2, 3, 1).numpy()
        labels = data.labels + data.first_label
        save_arrays(save, images=pictures, labels=labels, robust=result.robust.numpy(), **data.about_classes())

    summary = result.summary()
    for note in result.notes:
        notice(note)
    if as_json:
        print_json({"model": name, "dataset": dataset, **assumed(model), **summary})
        return
    stages = [{"attack": "clean", **summary["clean"]}, *summary["attacks"], {"attack": "robust", **summary["robust"]}]
    header = ("after", "attacked", "broken", "correct", "accuracy", "low", "high")
    rows = (
        [step["attack"], *map(step.get, header[1:4]), *(percent(step[column]) for column in header[4:])]
        for step in stages
    )
    threat = f"eps {eps:.4g}" + (f" in {norm}" if norm != "linf" else "") + (", targeted" if result.targeted else "")
    print_table(f"{summary['images']:,} images, {threat}, with 95% intervals", header, rows, header[1:])
