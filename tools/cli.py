"""The `advarena` command."""

import sys
from importlib import import_module

import typer

from ..harness.errors import ArenaError, HarnessError

COMMANDS = (
    "demo",
    "init",
    "new",
    "check",
    "run",
    "status",
    "score",
    "inspect",
    "report",
    "logs",
    "tidy",
    "doctor",
    "data",
    "train",
    "pseudo_label",
    "evaluate",
    "certify",
    "post_train",
    "rename_variables",
    "nips2017",
    "benchmark",
)

app = typer.Typer(
    help="Run fair, sandboxed tournaments between adversarial attacks and defenses.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in COMMANDS:
    command = getattr(import_module(f".commands.{name}", __package__), name)
    if isinstance(command, typer.Typer):
        app.add_typer(command, name=name)
    else:
        app.command()(command)


def main() -> None:
    if sys.platform != "linux":
        sys.exit("advarena's command line needs Linux: use WSL 2 on Windows, or a Linux virtual machine on macOS.")
    try:
        app(prog_name="advarena")
    except (ArenaError, HarnessError, OSError) as error:
        from .terminal import notice

        notice(f"error: {error}")
        sys.exit(1)
