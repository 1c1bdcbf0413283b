"""advarena benchmark"""

from collections.abc import Iterable
from typing import Annotated, Any

import typer

from ....harness.common.errors import ArenaError
from ..given_models import ModelOptions
from ..option_groups import with_options
from ..options import AsJson, Eps, EpsInNorm, Images, ModelName, NormName, eps_in

benchmark = typer.Typer(help="Race our attacks against their peers.", no_args_is_help=True, rich_markup_mode=None)

Photos = Annotated[str, typer.Argument(help="A dataset of ImageNet classes, such as the 2017 one.")]


@benchmark.command()
def gradients(dataset: Photos, as_json: AsJson = False) -> None:
    """PGD and momentum attacks, against torchattacks."""
    from ....harness.arena.settings import Settings
    from ...benchmarks.gradients import compare
    from ...datasets.arrays import as_images, load_arrays

    photos, fashion = (
        as_images(load_arrays(Settings(dataset=name, images=256)).pixels) for name in (dataset, "fashion")
    )
    _show("Gradient attacks", compare(photos, fashion), as_json)


@benchmark.command()
@with_options(ModelOptions)
def evaluate(
    name: ModelName,
    dataset: str,
    eps: EpsInNorm = None,
    norm: NormName = "linf",
    images: Images = 500,
    scale: Annotated[float, typer.Option(help="Multiply the logits by this.")] = 1,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """The ladder, against standard AutoAttack."""
    import torch

    from ....harness.arena.settings import Settings
    from ...benchmarks.evaluation import Scaled, compare
    from ...datasets.arrays import as_images, load_arrays
    from ..explaining import explained

    data = load_arrays(source := Settings(dataset=dataset, images=images))
    given = ModelOptions.take(options).load_for(name, data, source)
    with explained():
        model = given if scale == 1 else Scaled(given, scale).eval()
        rows = compare(model, as_images(data.pixels), torch.tensor(data.labels), eps_in(norm, eps), norm)
        _show("Evaluation", rows, as_json)


@benchmark.command()
@with_options(ModelOptions)
def smallest(
    name: ModelName,
    dataset: str,
    norm: NormName = "linf",
    images: Images = 40,
    passes: Annotated[int, typer.Option(help="The most for an image, forward and backward together.")] = 2000,
    peer: Annotated[list[str], typer.Option(help="Only this library.")] = ["foolbox", "adv-lib"],  # noqa: B006
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """`smallest`, against the DDN, FMN, PDPGD and sigma-zero of foolbox and adv-lib."""
    import torch

    from ....harness.arena.settings import Settings
    from ...benchmarks.smallest import compare
    from ...datasets.arrays import as_images, load_arrays
    from ..explaining import explained

    data = load_arrays(source := Settings(dataset=dataset, images=images))
    net = ModelOptions.take(options).load_for(name, data, source)
    with explained():
        rows = compare(net, as_images(data.pixels), torch.tensor(data.labels), norm, passes, peer)
        _show(f"Least change in {norm}" + (", counted in channel values" if norm == "l0" else ""), rows, as_json)


@benchmark.command()
@with_options(ModelOptions)
def gallery(
    name: ModelName,
    dataset: str,
    eps: Eps = 8 / 255,
    images: Images = 200,
    defense: Annotated[list[str] | None, typer.Option(help="Only this one, such as jpeg.")] = None,
    autoattack: Annotated[bool, typer.Option(help="It takes most of the time.")] = True,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """`evaluate` on defenses that hide their gradients, against attacks written for each."""
    import torch

    from ....harness.arena.settings import Settings
    from ...benchmarks.gallery.comparison import OTHERS, compare
    from ...datasets.arrays import as_images, load_arrays
    from ..explaining import explained

    data = load_arrays(source := Settings(dataset=dataset, images=(images or 0) + OTHERS))
    net = ModelOptions.take(options).load_for(name, data, source)
    with explained():
        rows = compare(net, as_images(data.pixels), torch.tensor(data.labels), eps, defense, autoattack)
        _show("Images left robust", rows, as_json)


@benchmark.command()
def transfer(
    dataset: Photos,
    surrogate: Annotated[list[str], typer.Option()] = ["timm:resnet18.a1_in1k", "timm:resnet50.a1_in1k"],  # noqa: B006
    victim: Annotated[list[str], typer.Option()] = ["imagenet/inception_v4", "imagenet/inception_resnet_v2"],  # noqa: B006
    eps: Eps = 16 / 255,
    images: Images = None,
    seconds: Annotated[float, typer.Option(min=0, help="For each image, and each side.")] = 5,
    targeted: Annotated[bool, typer.Option("--targeted")] = False,
    as_json: AsJson = False,
) -> None:
    """`transfer`, against torchattacks' MI + DI + TI."""
    import torch

    from .... import models
    from ....harness.arena.settings import Settings
    from ...benchmarks.transfer import compare
    from ...datasets.arrays import as_images, load_arrays
    from ..explaining import explained

    data = load_arrays(Settings(dataset=dataset, images=images))
    if targeted and data.targets is None:
        raise ArenaError(f"{dataset} gives no target for some images")
    labels = torch.tensor(data.targets if targeted else data.labels)
    with explained():
        surrogates, victims = [models.load(name) for name in surrogate], {name: models.load(name) for name in victim}
        rows = compare(surrogates, victims, as_images(data.pixels), labels, eps=eps, seconds=seconds, targeted=targeted)
        _show("Targets hit" if targeted else "Images fooled", rows, as_json)


@benchmark.command()
def training(
    dataset: Annotated[str, typer.Argument(help="As for `train`.")],
    architecture: str = "convnet-64",
    images: Images = 12800,
    steps: Annotated[int, typer.Option(min=1, help="Of Madry's and TRADES's inner attack.")] = 10,
    repeats: Annotated[int, typer.Option(min=1, help="Epochs of each side.")] = 3,
    as_json: AsJson = False,
) -> None:
    """`train`, against a plain fp32 loop with a DataLoader."""
    from ....harness.arena.settings import Settings
    from ...benchmarks.training import compare
    from ...datasets.arrays import load_arrays
    from ..explaining import explained

    data = load_arrays(Settings(dataset=dataset, images=images), "train")
    with explained():
        _show("Seconds for an epoch", compare(data, architecture, steps, repeats), as_json)


@benchmark.command()
def methods(
    dataset: Annotated[str, typer.Argument(help="A public set's name.")],
    extra: Annotated[str | None, typer.Option(help="Pseudo-labels for its later images, for the RST methods.")] = None,
    architecture: str = "convnet-16",
    epochs: Annotated[int, typer.Option(min=1, help="Of 25,000 images each.")] = 4,
    eps: Eps = 8 / 255,
    images: Images = 1000,
    as_json: AsJson = False,
) -> None:
    """Every training method at equal settings, under PGD-20, PGD+ and `evaluate`."""
    from ....harness.arena.settings import Settings
    from ...benchmarks.methods import compare
    from ...datasets.arrays import load_arrays
    from ...datasets.pools import load_extra
    from ..explaining import explained

    train, test = load_arrays(Settings(dataset=dataset), "train"), load_arrays(Settings(dataset=dataset, images=images))
    with explained():
        rows = compare(train, test, load_extra(extra, train) if extra else None, architecture, epochs, eps)
        _show("Accuracy in %", rows, as_json)


@benchmark.command()
def pieces(
    dataset: Annotated[str, typer.Argument(help="As for `train`.")],
    architecture: str = "convnet-16",
    seconds: Annotated[int, typer.Option(min=1, help="Of CPU time, for each recipe.")] = 45,
    eps: Eps = 8 / 255,
    images: Annotated[int, typer.Option(min=1, help="Training images to hold out and judge on.")] = 1000,
    as_json: AsJson = False,
) -> None:
    """N-FGSM, AWP, IDBH and two-step TRADES, each trained for the same time."""
    from ....harness.arena.settings import Settings
    from ...benchmarks.methods import at_equal_time
    from ...datasets.arrays import load_arrays
    from ..explaining import explained

    data = load_arrays(Settings(dataset=dataset), "train")
    with explained():
        _show("Held-out accuracy in %", at_equal_time(data, images, architecture, seconds, eps), as_json)


@benchmark.command()
def gpu(
    tests: Annotated[bool, typer.Option(help="Run the tests marked gpu first. They need a checkout.")] = True,
    as_json: AsJson = False,
) -> None:
    """Every GPU test and benchmark, with both sides on the card. It downloads nothing."""
    from ...benchmarks.gpu import card, pass_tests, tables
    from ..terminal import print_json

    name = card()
    has_failed = tests and not pass_tests()
    if as_json:
        print_json({"card": name, **{title: list(rows) for title, rows in tables()}})
    else:
        for title, rows in tables():
            _show(f"{title}, on {name}", rows, as_json)
    if has_failed:
        raise ArenaError("some GPU tests failed; their report is above the benchmarks")


@benchmark.command()
def stored(
    entries: Annotated[int, typer.Option(min=1, help="Attacks, and as many defenses.")] = 100, as_json: AsJson = False
) -> None:
    """The commands that read results, on a made-up round of 1,000 images."""
    from ...benchmarks.stored import measure

    _show("Time and peak memory", measure(entries), as_json)


@benchmark.command()
def rounds(
    entries: Annotated[int, typer.Option(min=1, help="Attacks, and as many defenses.")] = 8,
    images: Annotated[int, typer.Option(min=10, help="Of 32 x 32.")] = 1000,
    shell: Annotated[bool, typer.Option("--shell", help="Start each entry by a shell script, as in 2017.")] = False,
    photos: Annotated[str | None, typer.Option(help="Time heavy entries and the baselines on these instead.")] = None,
    as_json: AsJson = False,
) -> None:
    """`run`, against a serial runner that works as the 2017 dev toolkit does."""
    import tempfile
    from itertools import chain
    from pathlib import Path

    from ....harness.arena.settings import Settings
    from ...benchmarks.rounds import baselines, heavy_entries, small_entries
    from ...datasets.arrays import load_arrays

    with tempfile.TemporaryDirectory() as folder:
        rows = small_entries(Path(folder), entries, images, "run.sh" if shell else "main.py")
        if photos:
            pixels = load_arrays(Settings(dataset=photos, images=images)).pixels
            rows = chain(heavy_entries(Path(folder, "heavy"), pixels), baselines(Path(folder, "baselines"), pixels))
        _show("Seconds", rows, as_json)


def _show(title: str, results: Iterable[dict[str, object]], as_json: bool) -> None:
    from ..terminal import notice, print_json, print_table

    rows = []
    for row in results:
        notice(", ".join(f"{key} {value}" for key, value in row.items()))
        rows.append(row)
    if as_json:
        print_json(rows)
    else:
        print_table(title, list(rows[0]), ([row.get(column) for column in rows[0]] for row in rows), list(rows[0])[1:])
