"""The standings as JSON and as the files in results/."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path
from typing import IO, Any

from ..hashing import digest
from ..store import KINDS, Kind
from ..text import spreadsheet_cell
from ..writing import write_atomically
from .matches import Matches
from .standings import Row, Standings

COLUMNS = (
    "rank", "team", "entry", "points", "score", "low", "high", "worst", "complete", "opponents", "clear_of_next", "note"
)  # fmt: skip


def as_json(standings: Standings) -> dict[str, Any]:
    def tracks(table: dict[Kind, list[Row]]) -> dict[str, Any]:
        return {kind: [dict(vars(row)) for row in rows] for kind, rows in table.items()}

    return tracks(standings.entries) | {"teams": tracks(standings.teams)}


def write_csv(file: IO[str], header: Sequence[object], rows: Iterable[Sequence[object]], line_end: str = "\n") -> None:
    writer = csv.writer(file, lineterminator=line_end)
    writer.writerow(map(spreadsheet_cell, header))
    writer.writerows(map(spreadsheet_cell, row) for row in rows)


def save_csv(path: Path, header: Sequence[object], rows: Iterable[Sequence[object]], line_end: str = "\n") -> None:
    text = io.StringIO()
    write_csv(text, header, rows, line_end)
    write_atomically(path, text.getvalue())


def write_results(matches: Matches, standings: Standings, folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    write_atomically(folder / "scores.json", json.dumps(as_json(standings), indent=2) + "\n")
    write_atomically(folder / "record.json", json.dumps(provenance(matches), indent=2) + "\n")
    for kind, rows in standings.entries.items():
        save_csv(folder / f"{kind}.csv", COLUMNS, map(_cells, rows))
        save_csv(folder / f"{kind}_teams.csv", COLUMNS, map(_cells, standings.teams[kind]))
        header = ["entry", *(rows[0].against if rows else ())]
        save_csv(folder / f"{kind}_matchups.csv", header, ([row.entry, *row.against.values()] for row in rows))
    clean = ((row.entry, row.clean_accuracy) for row in standings.entries["defense"])
    save_csv(folder / "clean_accuracy.csv", ("entry", "clean_accuracy"), clean)
    by_epsilon = (
        (kind, row.entry, *pair) for kind in KINDS for row in standings.entries[kind] for pair in row.by_epsilon.items()
    )
    save_csv(folder / "by_epsilon.csv", ("kind", "entry", "epsilon", "score"), by_epsilon)


def provenance(matches: Matches) -> dict[str, Any]:
    """What the tables were computed from, so that a dispute can be settled later."""
    record, sources = matches.record, matches.record.sources
    return {
        "advarena": metadata.version("advarena"),
        # An index's address may hold a password.
        "settings": record.settings.model_dump(exclude={"package_index"}),
        "dataset": {"name": sources.dataset, "images": len(sources.ids), "digest": digest(sources.model_dump())},
        "training_set": record.training_set,
        "runtime": record.runtime,
        "entries": [player.model_dump(exclude={"verdict", "detail"}) for player in record.players],
        "not_playing": matches.benched,
    }


def _cells(row: Row) -> list[object]:
    return [getattr(row, column) for column in COLUMNS]
