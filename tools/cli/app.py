"""The `advarena` command."""

import io
import signal
import sys
import warnings
from importlib import import_module

import typer

from ...harness.common.errors import ArenaError, HarnessError
from .repeats import refuse_repeats

COMMANDS = (
    "demo",
    "init",
    "new",
    "check",
    "run",
    "rounds",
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
    "compare",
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
refuse_repeats(app)


def main() -> None:
    if sys.platform != "linux":
        sys.exit("advarena's command line needs Linux: use WSL 2 on Windows, or a Linux virtual machine on macOS.")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name may hold letters that this terminal lacks
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.filterwarnings("ignore", module=r"PIL\.")  # about entrants' images, which get their own verdicts
    for number in (signal.SIGTERM, signal.SIGHUP):  # clear up as after Ctrl-C, unless nohup says otherwise
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, frame: sys.exit(128 + number))
    try:
        app(prog_name="advarena")
    except (ArenaError, HarnessError, OSError, MemoryError) as error:
        from .terminal import notice

        notice(f"error: {'out of memory. ' if isinstance(error, MemoryError) else ''}{error}")
        sys.exit(1)
