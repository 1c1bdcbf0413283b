"""advarena demo"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from ....harness.common.errors import ArenaError
from ..options import Jobs
from .run import run

# Named one by one, so that the demo stays under a minute as baselines are added.
ENTRIES = (
    "noop",
    "noise",
    "fgsm",
    "iterative-ensemble",
    "transfer",
    "targeted-step",
    "targeted-transfer",
    "targeted-iterative",
    "plain",
    "adversarially-trained",
    "gairat",
    "rst",
    "detector-vote",
)


def demo(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to make its arena.")] = Path("advarena-demo"),
    jobs: Jobs = None,
) -> None:
    """Play a whole round of the baselines on the built-in images, offline."""
    from ....harness.arena import SETTINGS_FILE, open_arena
    from ....harness.arena.settings import Limits, Settings
    from ...scaffolding.arenas import create_arena
    from ..terminal import notice

    if not (folder / SETTINGS_FILE).exists():
        limits = Limits(seconds=30, memory=2 * 2**30)
        create_arena(folder, Settings(images=200, epsilons=[8, 16], limits=limits), only=ENTRIES, time_share=0.07)
    elif open_arena(folder).settings.dataset != "fashion":
        raise ArenaError(f"{folder} is another arena; give the demo a folder of its own")
    run(folder, jobs)
    where = shlex.quote(str(folder))
    notice(f"Next: advarena score {where}, or advarena inspect {where} --attack baselines/fgsm --outcome wrong")
