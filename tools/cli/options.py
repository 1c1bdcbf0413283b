"""Arguments that several commands share."""

from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from ...harness.common.errors import ArenaError

USUAL_EPS = {"linf": 8 / 255, "l2": 0.5, "l1": 12.0, "l0": 10.0}  # as papers have them for CIFAR-10


def flag(name: str, help: str) -> Any:
    """With underscores, as the 2017 tools have it, or with dashes."""
    return typer.Option(*dict.fromkeys((f"--{name}", f"--{name.replace('_', '-')}")), help=help)


def own_dataset(model: str) -> str:
    """The dataset that a zoo name begins with."""
    from ...harness.datasets.public import CLASS_NAMES

    dataset = model.partition("/")[0]
    if dataset not in CLASS_NAMES or Path(model).exists():
        raise ArenaError("say which images to use, with --dataset")
    return dataset


def fraction(text: str) -> float:
    try:
        return float(Fraction(text) if "/" in str(text) else text)
    except (ValueError, ZeroDivisionError) as error:
        raise typer.BadParameter(f"{text!r} is not a number such as 0.3 or 8/255") from error


def eps_in(norm: str, eps: float | None) -> float:
    return USUAL_EPS[norm] if eps is None else eps


ArenaFolder = Annotated[Path, typer.Argument(metavar="[ARENA]", help="The folder with arena.toml.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, help="Most jobs at once. Default: all that fit.")]
Eps = Annotated[float, typer.Option(parser=fraction, metavar="NUMBER", help="L-inf budget on [0, 1] pixels, as 8/255.")]
NormName = Annotated[Literal["linf", "l2", "l1", "l0"], typer.Option(help="How a change is measured.")]
EpsInNorm = Annotated[
    float | None,
    typer.Option(
        parser=fraction,
        metavar="NUMBER",
        help="Budget on [0, 1] pixels; in l0, pixels changed. Default: 8/255 in linf, 0.5 in l2, 12 in l1, 10 in l0.",
    ),
]
ImageSize = Annotated[int | None, typer.Option(min=1, max=4096, help="Scale and crop images to this square.")]
FirstLabel = Annotated[int | None, typer.Option(help="The dataset's label for class 0, if its labels don't show it.")]
ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A zoo name, timm:NAME, a file or FILE.py:CLASS.")]
TestImages = Annotated[str | None, typer.Option(help="As in arena.toml. Default: a shipped model's own.")]
Images = Annotated[int | None, typer.Option(min=1, help="Use only this many images.")]
WhichRound = Annotated[
    str | None, typer.Option("--round", metavar="NAME", help="A round's name or number. Default: the latest.")
]
