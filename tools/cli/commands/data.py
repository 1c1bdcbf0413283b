"""advarena data"""

from pathlib import Path
from typing import Annotated

import typer

from ....harness.common.errors import ArenaError

data = typer.Typer(help="Get or import a public dataset, which other commands then take by name.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(help="cifar10, fashion, mnist or svhn.")]


@data.command()
def get(name: Name) -> None:
    """Download it, unless it is here already."""
    from ...datasets import public

    if not public.is_kept(name):
        try:
            public.download(name)
        except ArenaError as error:
            raise ArenaError(f"{error}\nWith a copy at hand, run: advarena data import NAME PATH") from error
    _announce(name)


@data.command("import")
def import_(
    name: Name,
    source: Annotated[Path, typer.Argument(help="The published files, or a folder with train.npz and test.npz.")],
) -> None:
    """Take it from a copy on this machine."""
    from ...datasets import public

    public.import_from(name, source)
    _announce(name)


@data.command("list")
def list_() -> None:
    """Show which are here."""
    from ....harness.datasets.public import CLASS_NAMES, data_folder
    from ...datasets.public import is_kept
    from ..terminal import print_table

    print_table("Datasets", ("name", "kept in"), ((n, data_folder() / n if is_kept(n) else None) for n in CLASS_NAMES))


def _announce(name: str) -> None:
    from ....harness.datasets.public import data_folder
    from ..terminal import notice

    notice(f"{name} is in {data_folder() / name}")
