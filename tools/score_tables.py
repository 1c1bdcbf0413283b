"""Standings and verdicts in the terminal."""

from collections.abc import Sequence
from itertools import pairwise

from ..harness.scoring.standings import Row, Standings
from ..harness.scoring.verdicts import Status
from ..harness.store import KINDS, Kind
from .terminal import percent, print_table

TITLES: dict[Kind, str] = {"attack": "Attacks", "targeted_attack": "Targeted attacks", "defense": "Defenses"}
RATES: dict[Kind, str] = {"attack": "wrong labels", "targeted_attack": "target hits", "defense": "right labels"}
WIDEST_MATRIX = 12


def print_standings(standings: Standings) -> None:
    for kind in KINDS:
        _print_ranking(TITLES[kind], kind, standings.entries[kind], by_team=False)
    for kind in KINDS:  # a team table that would only repeat the entries' is left out
        if any(row.team != row.entry for row in standings.entries[kind]):
            _print_ranking(f"{TITLES[kind]}, by team", kind, standings.teams[kind], by_team=True)


def print_breakdowns(standings: Standings) -> None:
    for kind, rows in standings.entries.items():
        if epsilons := sorted({epsilon for row in rows for epsilon in row.by_epsilon}):
            columns = [str(epsilon) for epsilon in epsilons]
            cells = ([row.entry, *(percent(row.by_epsilon.get(epsilon)) for epsilon in epsilons)] for row in rows)
            print_table(f"{TITLES[kind]}, by epsilon", ["entry", *columns], cells, columns)
    defenses = [row.entry for row in standings.entries["defense"]]
    if len(defenses) > WIDEST_MATRIX:
        print("The matchup matrices are too wide to print; see results/*_matchups.csv.")
        return
    for kind in ("attack", "targeted_attack"):
        if defenses and (rows := standings.entries[kind]):
            cells = ([row.entry, *(percent(row.against[name]) for name in defenses)] for row in rows)
            print_table(f"{TITLES[kind]}: {RATES[kind]} from each defense", ["entry", *defenses], cells, defenses)


def print_statuses(title: str, statuses: Sequence[Status]) -> None:
    rows = ((status.entry, status.kind, status.verdict, status.detail) for status in statuses)
    print_table(title, ("entry", "kind", "verdict", "detail"), rows)


def _print_ranking(title: str, kind: Kind, rows: list[Row], *, by_team: bool) -> None:
    if not rows:
        print(f"{title}: no entries\n")
        return
    ranked = [row for row in rows if row.rank]
    close = {row.entry for above, row in pairwise(ranked) if not above.clear_of_next and above.rank != row.rank}
    notes = ["; ".join(filter(None, ["" if row.complete else "incomplete", row.note])) for row in rows]
    columns: dict[str, Sequence[object]] = {
        "rank": [f"~{row.rank}" if row.entry in close else row.rank for row in rows]
    }
    if by_team:
        columns["team"] = [row.team for row in rows]
    columns |= {
        "entry": [row.entry for row in rows],
        "score": [percent(row.score) for row in rows],
        "95% range": [
            None if row.low is None or row.high is None else f"{100 * row.low:.1f}-{100 * row.high:.1f}" for row in rows
        ],
        "worst": [percent(row.worst) for row in rows],
        "points": [row.points for row in rows],
    }
    if kind == "defense":
        columns["clean"] = [percent(row.clean_accuracy) for row in rows]
    if any(notes):
        columns["note"] = notes
    print_table(title, list(columns), zip(*columns.values(), strict=True), columns.keys() - {"team", "entry", "note"})
    if close:
        print("~ The data can't tell this rank from the one above.\n")
