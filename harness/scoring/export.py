"""The standings as JSON and as the CSV files in results/."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from ..files import write_atomically
from ..store import KINDS, Kind
from ..text import spreadsheet_cell
from .standings import Row, Standings

COLUMNS = ("rank", "team", "entry", "points", "score", "low", "high", "worst", "complete", "opponents", "note")


def as_json(standings: Standings) -> dict[str, Any]:
    def tracks(table: dict[Kind, list[Row]]) -> dict[str, Any]:
        return {kind: [asdict(row) for row in rows] for kind, rows in table.items()}

    return tracks(standings.entries) | {"teams": tracks(standings.teams)}


def write_csv(file: IO[str], header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(spreadsheet_cell, header))
    writer.writerows(map(spreadsheet_cell, row) for row in rows)


def write_results(standings: Standings, folder: Path) -> None:
    def write(name: str, header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
        text = io.StringIO()
        write_csv(text, header, rows)
        write_atomically(folder / f"{name}.csv", text.getvalue())

    folder.mkdir(exist_ok=True)
    write_atomically(folder / "scores.json", json.dumps(as_json(standings), indent=2) + "\n")
    for kind, rows in standings.entries.items():
        write(kind, COLUMNS, map(_cells, rows))
        write(f"{kind}_teams", COLUMNS, map(_cells, standings.teams[kind]))
        opponents = list(rows[0].against) if rows else []
        write(f"{kind}_matchups", ["entry", *opponents], ([row.entry, *row.against.values()] for row in rows))
    defenses = standings.entries["defense"]
    write("clean_accuracy", ("entry", "clean_accuracy"), ((row.entry, row.clean_accuracy) for row in defenses))
    by_epsilon = (
        (kind, row.entry, *pair) for kind in KINDS for row in standings.entries[kind] for pair in row.by_epsilon.items()
    )
    write("by_epsilon", ("kind", "entry", "epsilon", "score"), by_epsilon)


def _cells(row: Row) -> list[object]:
    return [getattr(row, column) for column in COLUMNS]
