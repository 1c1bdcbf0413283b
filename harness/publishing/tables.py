"""The standings as JSON and as the files in results/."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

from ..common.hashing import digest
from ..common.text import spreadsheet_cell
from ..common.writing import write_atomically
from ..game import TRACKS
from ..scoring.matches import Matches
from ..scoring.standings import Row, Standings
from ..scoring.verdicts import statuses
from ..store import Heading, Kind

COLUMNS = (
    "rank", "team", "entry", "points", "score", "low", "high", "worst", "complete", "opponents", "clear_of_next",
    "note", "worst_per_image", "borrowed",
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


def write_tables(matches: Matches, standings: Standings, folder: Path) -> None:
    write_atomically(folder / "scores.json", json.dumps(as_json(standings), indent=2) + "\n")
    write_atomically(folder / "record.json", json.dumps(provenance(matches), indent=2) + "\n")
    for kind, rows in standings.entries.items():
        save_csv(folder / f"{kind}.csv", COLUMNS, map(_cells, rows))
        save_csv(folder / f"{kind}_teams.csv", COLUMNS, map(_cells, standings.teams[kind]))
        header = ["entry", *(rows[0].against if rows else ())]
        save_csv(folder / f"{kind}_matchups.csv", header, ([row.entry, *row.against.values()] for row in rows))
    listed = [(kind, row) for kind, rows in standings.entries.items() for row in rows]
    clean = ((row.entry, row.clean_accuracy) for kind, row in listed if not TRACKS[kind].is_attack)
    save_csv(folder / "clean_accuracy.csv", ("entry", "clean_accuracy"), clean)
    by_epsilon = ((kind, row.entry, *pair) for kind, row in listed for pair in row.by_epsilon.items())
    save_csv(folder / "by_epsilon.csv", ("kind", "entry", "epsilon", "score"), by_epsilon)
    borrowed = (
        (kind, row.entry, opponent, row.against[opponent], rate, ", ".join(row.borrowed_from))
        for kind, row in listed
        for opponent, rate in row.borrowed.items()
    )
    save_csv(folder / "borrowed.csv", ("kind", "entry", "opponent", "played", "borrowed", "from"), borrowed)
    header = ["entry", "team", "kind", "verdict", "rank", "score", "note"]
    save_csv(folder / "entries.csv", header, _every_entry(matches, {row.entry: row for _, row in listed}))


def _every_entry(matches: Matches, rows: dict[str, Row]) -> Iterator[list[object]]:
    """Also those that are in no track. A job's own reason can quote its log, and so stays out."""
    verdicts = {status.entry: status.verdict for status in statuses(matches)}
    for player in sorted(matches.record.players + matches.record.benched, key=lambda player: player.name):
        row, verdict = rows.get(player.name), verdicts[player.name]
        result = [row.rank, row.score] if row else [None, None]
        note = row.note if row and not player.verdict else player.detail
        yield [player.name, player.team, player.kind, verdict, *result, note]


def provenance(matches: Matches) -> dict[str, Any]:
    """What the tables were computed from, so that a dispute can be settled later."""
    record, sources = matches.record, matches.record.sources
    return {
        "round": heading_as_json(matches.heading),
        "advarena": record.advarena,
        "settings": record.settings,
        "dataset": {"name": sources.dataset, "images": len(sources.ids), "digest": digest(sources.model_dump())},
        "training_set": record.training_set,
        "runtime": digest(record.packages),
        "packages": record.packages,
        "entries": [
            player.model_dump(include={"name", "team", "kind", "digest", "image"}) for player in record.players
        ],
        "not_playing": {player.name: player.detail for player in record.benched},
    }


def heading_as_json(heading: Heading) -> dict[str, Any]:
    dates = {"started": heading.started.isoformat(), "finished": heading.finished and heading.finished.isoformat()}
    return {"number": heading.number, "name": heading.name} | dates


def _cells(row: Row) -> list[object]:
    return [len(row.borrowed) if column == "borrowed" else getattr(row, column) for column in COLUMNS]
