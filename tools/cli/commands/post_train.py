"""advarena post-train"""

from dataclasses import asdict, replace
from typing import Annotated, Any

import typer

from ....defenses.post_training.settings import PostTraining
from ....harness.common.errors import ArenaError
from ..given_models import ModelOptions, assumed
from ..option_groups import given, with_options
from ..options import AsJson, Eps, FirstLabel, ImageSize, ModelName, TestImages, fraction, own_dataset


@with_options(PostTraining)
@with_options(ModelOptions)
def post_train(
    name: ModelName,
    dataset: TestImages = None,
    training_set: Annotated[str | None, typer.Option(help="What to tune on. Default: a public set's own.")] = None,
    eps: Eps = 8 / 255,
    images: Annotated[int, typer.Option(min=1, help="Each costs about 15 tunings.")] = 100,
    att_iter: Annotated[int, typer.Option(help="Steps of the paper's attack.")] = 20,
    att_step: Annotated[float | None, typer.Option(parser=fraction, metavar="NUMBER", help="Default: eps / 4.")] = None,
    att_restart: Annotated[int, typer.Option(help="Starts of the paper's attack.")] = 1,
    rounds: Annotated[int, typer.Option(help="Rounds of BPDA, each against two freshly tuned copies.")] = 3,
    image_size: ImageSize = None,
    first_label: FirstLabel = None,
    seed: int = 0,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Measure post-training under its paper's attack and under adaptive ones."""
    from ....harness.datasets.public import is_public
    from ..explaining import explained

    dataset = dataset or own_dataset(name)
    if training_set is None and not is_public(dataset):
        raise ArenaError("say which images to tune on, with --training-set")
    stated = ModelOptions.take(options)
    with explained():
        settings = PostTraining(**given(options))

    import torch

    from .... import defenses
    from ....defenses.post_training.adaptive import attack_post_training
    from ....harness.arena.settings import Settings
    from ...datasets.arrays import as_images, load_arrays
    from ..terminal import percent, print_json, print_table, progress

    test = load_arrays(
        source := Settings(dataset=dataset, images=images, image_size=image_size, first_label=first_label)
    )
    model = stated.load_for(name, test, source)
    # Tuning needs every class of the model, of which the test images may show only the first few.
    names = model.class_names if test.classes < model.spec.classes else test.class_names or model.class_names
    like = replace(test, classes=model.spec.classes, class_names=tuple(names or ()) or None)
    training = load_arrays(
        known := Settings(dataset=training_set or dataset, image_size=image_size), "train", like=like
    )
    stated.check(model, name, training, known.dataset)
    with explained(), progress("images") as update:
        findings = list(
            attack_post_training(
                defenses.PostTrainer(model, training.pixels, training.labels, settings),
                as_images(test.pixels),
                torch.tensor(test.labels),
                eps=eps,
                steps=att_iter,
                step_size=att_step,
                restarts=att_restart,
                rounds=rounds,
                seed=seed,
                on_progress=lambda attack, done, total: update(done, total, None, attack),
            )
        )
    count = len(test.labels)
    if as_json:
        correct = [asdict(found) for found in findings]
        print_json({"model": name, **assumed(model), "images": count, "eps": eps, "correct": correct})
        return
    header = ("attack", "base model", "post-trained", "worst case so far")
    rows = (
        [
            found.attack,
            *(percent(None if n is None else n / count) for n in (found.base, found.defended, found.worst_case)),
        ]
        for found in findings
    )
    print_table(f"Accuracy on {count:,} images, eps {eps:.4g}", header, rows, header[1:])
