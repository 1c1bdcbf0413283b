"""Output: data to stdout, progress and notices to stderr, and users' text always as plain text."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from rich.table import Table
from rich.text import Text

from ...harness.common.text import percent as as_percent
from ...harness.common.text import printable

PLAIN_PROGRESS_SECONDS = 5


def notice(message: str) -> None:
    print(printable(message, keep="\n"), file=sys.stderr, flush=True)


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2))


def print_table(
    title: str, header: Sequence[str], rows: Iterable[Sequence[object]], numeric: Iterable[str] = ()
) -> None:
    table = Table(title=Text(title, "bold"), title_justify="left", box=box.SIMPLE_HEAD, pad_edge=False)
    numeric = set(numeric)
    for name in header:
        table.add_column(Text(printable(name)), justify="right" if name in numeric else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text("-" if cell is None else printable(str(cell))) for cell in row))
    # A pipe has no width, and folding there would split names that people search for.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def percent(rate: float | None) -> str | None:
    return None if rate is None else as_percent(rate)


@contextmanager
def progress(unit: str) -> Iterator[Callable[[int, int, float | None, str], None]]:
    """Yields `update(done, total, seconds_left, detail)`: a bar on a terminal, and a line now and then in a log."""
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn("{task.description}", markup=False))
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task = bar.add_task(unit, total=None)
    printed_at = -float("inf")

    def update(done: int, total: int, seconds_left: float | None, detail: str) -> None:
        nonlocal printed_at
        left = "" if seconds_left is None or done == total else f", about {timedelta(seconds=round(seconds_left))} left"
        text = f"{unit}{left}  {printable(detail)}".rstrip()
        if sys.stderr.isatty():
            bar.start()
            bar.update(task, completed=done, total=total, description=text)
        elif done == total or monotonic() - printed_at >= PLAIN_PROGRESS_SECONDS:
            printed_at = monotonic()
            notice(f"{done}/{total} {text}")

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()
