"""advarena compare"""

import argparse
import shlex
from contextlib import redirect_stdout
from dataclasses import fields, replace
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ....harness.common.errors import ArenaError
from ..given_models import ModelOptions, assumed
from ..option_groups import given, with_options
from ..options import USUAL_EPS, AsJson, FirstLabel, Images, ImageSize, NormName, TestImages, fraction, own_dataset

if TYPE_CHECKING:
    from ...comparing.comparison import Comparison
    from ...comparing.tables import Table

CELLS = "cells"
TABLES = [f"{name}.{kind}" for name in ("table", "transfer") for kind in ("txt", "csv", "tex")]
PLOTS = ["curves.png", "curves.pdf"]
OUTPUTS = [*TABLES, *PLOTS, "curves.csv"]

MODELS_HELP = (
    "Each as for evaluate. FILE.py:CLASS+WEIGHTS gives a network its own weights. In quotes, a model may be followed "
    "by options of its own, and a name for the tables: 'net.pth --mean 0.5 --std 0.5 --name Ours'."
)


@with_options(ModelOptions)
def compare(
    names: Annotated[list[str], typer.Argument(metavar="MODEL...", help=MODELS_HELP)],
    dataset: TestImages = None,
    norm: NormName = "linf",
    eps: Annotated[
        list[str] | None,
        typer.Option(metavar="NUMBERS", help="Budgets, as 4/255,8/255. Default: half, once and twice the usual one."),
    ] = None,
    attack: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Those of evaluate, or smallest for whole curves. Default: ladder."),
    ] = None,
    images: Images = None,
    out: Annotated[Path, typer.Option(help="The folder for the tables, the plot and the progress.")] = Path(
        "comparison"
    ),
    transfer: Annotated[bool, typer.Option(help="Show each model's adversarial images to the others.")] = True,
    image_size: ImageSize = None,
    first_label: FirstLabel = None,
    seed: int = 0,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Tabulate and plot models' accuracy under several attacks and budgets. The same command again goes on."""
    epsilons = list(map(fraction, _listed(eps))) if eps else [share * USUAL_EPS[norm] for share in (0.5, 1, 2)]
    attack_names = _listed(attack or ["ladder"])
    if not (out / CELLS).is_dir() and (taken := [name for name in OUTPUTS if (out / name).exists()]):
        raise ArenaError(f"{out / taken[0]} exists, and no comparison wrote it. Choose another --out.")

    import torch

    from ....harness.arena.settings import Settings
    from ...comparing import measuring
    from ...datasets.arrays import as_images, load_arrays
    from ..explaining import explained
    from ..terminal import notice, print_json, progress

    with explained():
        measuring.check_settings(norm, epsilons, attack_names)
        described = _described(names, ModelOptions.take(options))
    dataset = dataset or _common_dataset([name for name, _ in described.values()])
    source = Settings(dataset=dataset, images=images, image_size=image_size, first_label=first_label)
    data = load_arrays(source)
    models = {label: stated.load_for(name, data, source) for label, (name, stated) in described.items()}
    with explained(), progress("cells") as update:
        comparison = measuring.compare(
            models,
            as_images(data.pixels),
            torch.tensor(data.labels),
            epsilons=epsilons,
            folder=out / CELLS,
            norm=norm,
            attack_names=attack_names,
            transfer=transfer,
            seed=seed,
            on_progress=lambda done, total, running: update(done, total, None, running),
        )
    tables = _write(comparison, out)
    for note in comparison.notes:
        notice(note)
    if as_json:
        about = [{"model": label, **assumed(model)} for label, model in models.items()]
        print_json({"dataset": dataset, "models": about, **comparison.records(), "notes": comparison.notes})
    else:
        for table in tables:
            _print(table)
    notice(f"The tables and the plot are in {out}")


def _listed(values: list[str]) -> list[str]:
    return [word.strip() for value in values for word in value.split(",")]


def _common_dataset(names: list[str]) -> str:
    """That of the shipped models among them."""
    from .... import models

    datasets = {own_dataset(name) for name in [name for name in names if name in models.names()] or names}
    if len(datasets) > 1:
        raise ArenaError(
            f"the models are for {' and '.join(sorted(datasets))}; say which images to use, with --dataset"
        )
    return datasets.pop()


def _described(arguments: list[str], shared: ModelOptions) -> dict[str, tuple[str, ModelOptions]]:
    """Each model and its options, by its name in the tables."""
    described, used = {}, set[str]()
    for argument in arguments:
        name, own = _with_own_options(argument)
        label = own.pop("name", argument)
        if label in described:
            raise ArenaError(f"two models are called {label}. Give each once, or tell them apart with --name.")
        taken = {option: getattr(shared, option) for option in _open_options(name, own.get("weights")) - own.keys()}
        used |= taken.keys()
        described[label] = name, replace(ModelOptions(allow_mismatch=shared.allow_mismatch), **taken, **own)
    for option in given(vars(shared)).keys() - used - {"allow_mismatch"}:
        flag = f"--{option.replace('_', '-')}"
        raise ArenaError(f"none of the models needs {flag}. To give it to one all the same, write 'MODEL {flag} ...'.")
    return described


def _open_options(name: str, weights: str | None) -> set[str]:
    """Those that a model leaves open. One that describes itself is not to get the normalisation of its neighbour."""
    from .... import models
    from ....models.checkpoints import contents
    from ....models.own.names import is_file, network_and_weights
    from ....models.own.opening import is_own

    def is_foreign(file: str) -> bool:
        return file not in models.names() and is_file(file) and "spec" not in contents(Path(file))[1]

    network, added = network_and_weights(name)
    weights, of_a_file = weights or added, {"mean", "std", "input_size", "weights_key"}
    if weights:
        return of_a_file if is_foreign(str(Path(weights).expanduser())) else set()
    if is_own(network):
        return of_a_file | {"weights"}
    return of_a_file | {"architecture"} if is_foreign(name) else set()


def _with_own_options(argument: str) -> tuple[str, dict[str, Any]]:
    from ....models.own.names import is_file

    name, dashes, rest = argument.partition(" --")
    if is_file(argument):
        return argument, {}
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--name")
    for field in fields(ModelOptions):
        parser.add_argument(
            f"--{field.name.replace('_', '-')}",
            action="store_true" if field.default is False else "store",
            default=None,
        )
    try:
        return name.strip(), given(vars(parser.parse_args(shlex.split(dashes + rest))))
    except (argparse.ArgumentError, ValueError) as error:
        raise ArenaError(f"in the options of {name}: {error}") from error


def _write(comparison: Comparison, folder: Path) -> list[Table]:
    from ....harness.common.writing import write_atomically
    from ....harness.publishing.tables import save_csv
    from ...comparing.plot import save_curves
    from ...comparing.tables import accuracy_table, as_latex, transfer_table

    for name in OUTPUTS:  # so that nothing of an earlier comparison is taken for part of this one
        (folder / name).unlink(missing_ok=True)
    for name, records in comparison.records().items():
        if records:
            save_csv(folder / f"{name}.csv", list(records[0]), (list(record.values()) for record in records))
    tables = {"table": accuracy_table(comparison), "transfer": transfer_table(comparison)}
    tables = {name: table for name, table in tables.items() if table.rows}
    for name, table in tables.items():
        with redirect_stdout(StringIO()) as text:
            _print(table)
        write_atomically(folder / f"{name}.txt", text.getvalue())
        write_atomically(folder / f"{name}.tex", as_latex(table))
    save_curves(comparison, (folder / name for name in PLOTS))
    return list(tables.values())


def _print(table: Table) -> None:
    from ..terminal import print_table

    print_table(table.title, table.names + table.columns, table.rows, table.columns)
