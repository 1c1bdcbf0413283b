"""Standings and verdicts in the terminal."""

from collections.abc import Sequence
from itertools import pairwise

from ...harness.common.text import percent as as_percent
from ...harness.common.text import printable
from ...harness.game import TRACKS, Track
from ...harness.scoring.matches import Matches
from ...harness.scoring.standings import Row, Standings
from ...harness.scoring.verdicts import Status
from .terminal import percent, print_table

WIDEST_MATRIX = 12


def print_heading(matches: Matches) -> None:
    print(printable(f"{matches.heading}{': provisional' if matches.is_provisional else ''}") + "\n")


def print_standings(standings: Standings) -> None:
    for kind, track in TRACKS.items():
        _print_ranking(track.title, track, standings.entries[kind], by_team=False)
    for kind, track in TRACKS.items():  # a team table that would only repeat the entries' is left out
        if any(row.team != row.entry for row in standings.entries[kind]):
            _print_ranking(f"{track.title}, by team", track, standings.teams[kind], by_team=True)


def print_breakdowns(standings: Standings) -> None:
    for kind, rows in standings.entries.items():
        if epsilons := sorted({epsilon for row in rows for epsilon in row.by_epsilon}):
            columns = [str(epsilon) for epsilon in epsilons]
            cells = ([row.entry, *(_marked(row, row.by_epsilon.get(epsilon)) for epsilon in epsilons)] for row in rows)
            print_table(f"{TRACKS[kind].title}, by epsilon", ["entry", *columns], cells, columns)
    defenses = [row.entry for kind, rows in standings.entries.items() if not TRACKS[kind].is_attack for row in rows]
    if len(defenses) > WIDEST_MATRIX:
        print("The matchup matrices are too wide to print; see results/*_matchups.csv and results/borrowed.csv.")
        return
    for kind, rows in standings.entries.items():
        if (track := TRACKS[kind]).is_attack and defenses and rows:
            cells = ([row.entry, *(_matchup(row, name) for name in defenses)] for row in rows)
            print_table(f"{track.title}: {track.point} from each defense", ["entry", *defenses], cells, defenses)
            if any(row.borrowed for row in rows):
                print("* Within a team, the rate in brackets is scored. It is borrowed from the nearest rivals.\n")


def print_statuses(title: str, statuses: Sequence[Status]) -> None:
    rows = ((status.entry, status.kind, status.verdict, status.detail) for status in statuses)
    print_table(title, ("entry", "kind", "verdict", "detail"), rows)


def _marked(row: Row, rate: float | None) -> str | None:
    return f"*{as_percent(rate)}" if row.borrowed and rate is not None else percent(rate)


def _matchup(row: Row, opponent: str) -> str | None:
    played = percent(row.against[opponent])
    return f"{played or '-'} (*{percent(row.borrowed[opponent])})" if opponent in row.borrowed else played


def _range(row: Row) -> str | None:
    if row.low is None or row.high is None:
        return None
    return "-".join(as_percent(bound).removesuffix("%") for bound in (row.low, row.high))


def _print_ranking(title: str, track: Track, rows: list[Row], *, by_team: bool) -> None:
    if not rows:
        print(f"{title}: no entries\n")
        return
    ranked = [row for row in rows if row.rank]
    close = {row.entry for above, row in pairwise(ranked) if not above.clear_of_next and above.rank != row.rank}
    notes = [
        row.note if row.complete or row.score is None else "; ".join(filter(None, ["not an opponent", row.note]))
        for row in rows
    ]
    columns: dict[str, Sequence[object]] = {
        "rank": [f"~{row.rank}" if row.entry in close else row.rank for row in rows]
    }
    if by_team:
        columns["team"] = [row.team for row in rows]
    columns |= {
        "entry": [row.entry for row in rows],
        "score": [_marked(row, row.score) for row in rows],
        "95% range": [_range(row) for row in rows],
        "worst": [percent(row.worst) for row in rows],
        "won all": [percent(row.worst_per_image) for row in rows],
        "points": [row.points for row in rows],
    }
    if not track.is_attack:
        columns["clean"] = [percent(row.clean_accuracy) for row in rows]
    if any(notes):
        columns["note"] = notes
    print_table(title, list(columns), zip(*columns.values(), strict=True), columns.keys() - {"team", "entry", "note"})
    marks = {
        "~ The data can't tell this rank from the one above.": close,
        "* Against its own team, this row has results that are borrowed from its nearest rivals.": any(
            row.borrowed for row in rows
        ),
    }
    if shown := list(filter(marks.get, marks)):
        print(*shown, "", sep="\n")
