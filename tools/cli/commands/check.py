"""advarena check"""

import textwrap
from pathlib import Path
from typing import Annotated

import typer

from ....harness.common.errors import ArenaError

MARKS = {"ok": "ok", "note": "note", "warning": "WARN", "loses": "FAIL"}


def check(
    entry: Annotated[Path, typer.Argument(help="A folder or archive, or an entry's name in the arena.")],
    folder: Annotated[
        Path | None, typer.Argument(metavar="[ARENA]", help="Default: the one around the entry, or this folder's.")
    ] = None,
    images: Annotated[int, typer.Option(min=1, help="How many to try it on.")] = 32,
    baselines: Annotated[bool, typer.Option(help="Measure it against a few quick baselines.")] = True,
) -> None:
    """Run one entry as a round would, list its problems and say how strong it is. Exits 1 if it would lose images."""
    from ....harness.arena import SETTINGS_FILE, Arena, open_arena
    from ....harness.arena.settings import Settings
    from ....harness.check.findings import findings
    from ....harness.check.trial import open_trial
    from ....harness.common.text import printable
    from ....harness.entries.discovery import Found, discover
    from ....harness.entries.names import look_up
    from ...scaffolding.arenas import baselines_to_meet
    from ..terminal import notice

    around = [*(entry.resolve().parents if entry.exists() else ()), Path.cwd(), *Path.cwd().parents]
    folder = folder or next((place for place in around if (place / SETTINGS_FILE).is_file()), None)
    arena = open_arena(folder) if folder else Arena(entry.resolve(), Settings())
    if entry.exists():
        found = Found(entry.resolve(), entry.resolve().name or "entry", "")
    elif folder:
        dropped = {item.name: item for item in discover(arena.submissions)}
        found = dropped[look_up(str(entry), dropped, "entry")]
    else:
        raise ArenaError(f"{entry} is missing")
    notice(
        f"Checking {found.name} " + (f"in {arena.root}" if folder else "on the built-in images, as no arena is here")
    )

    loses, advised = False, {""}
    with open_trial(arena, found) as trial:
        others = baselines_to_meet(arena, trial.record.sources.classes, trial.worker.scratch) if baselines else None
        for finding in findings(trial, images, others, notice):
            loses |= finding.level == "loses"
            remedy = "" if finding.remedy in advised else printable(finding.remedy)
            advised.add(finding.remedy)
            log = textwrap.indent(printable(finding.log, keep="\n\t"), "| ")
            more = textwrap.indent("\n".join(filter(None, (log, remedy))), " " * 6)
            print(f"{MARKS[finding.level]:<6}{printable(finding.text)}\n{more}".rstrip(), flush=True)
    if loses:
        raise typer.Exit(1)
