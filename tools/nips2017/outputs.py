"""The toolkit's seven CSV files."""

from collections.abc import Iterator
from itertools import permutations
from pathlib import Path

from ...harness.game.outcomes import UNANSWERED
from ...harness.publishing.tables import save_csv
from ...harness.scoring.matches import Matches
from ...harness.scoring.payoffs import payoffs_of
from ...harness.store import Kind
from .inputs import Names

CRLF = "\r\n"  # where the toolkit used the csv module
ATTACKS: tuple[Kind, ...] = ("attack", "targeted_attack")
ALL_COLUMNS = ("AttackName", "IsTargeted", "DefenseName", "ImageId", "PredictedLabel", "TrueLabel", "TargetClass")


def write_toolkit_files(matches: Matches, names: Names, folder: Path, *, every_label: bool) -> None:
    """Raw counts, and every entry is an opponent, as there. But only a label that was given earns a point."""
    payoffs, defenses = payoffs_of(matches), names["defense"]
    earned = {
        (player.name, opponent.name): count
        for side, other in permutations((payoffs.attacks, payoffs.defenses))
        for player, row in zip(side.players, side.pay.sum(axis=2).tolist(), strict=True)
        for opponent, count in zip(other.players, row, strict=True)
    }

    def points(player: str, opponent: str) -> int:
        return int(earned.get((player, opponent), 0))

    def rank(name: str, column: str, scores: dict[str, int]) -> None:
        save_csv(folder / name, (column, "Score"), sorted(scores.items(), key=lambda item: -item[1]), CRLF)

    folder.mkdir(parents=True, exist_ok=True)
    defended = dict.fromkeys(defenses, 0)
    for kind in ATTACKS:
        won = {shown: [points(own, d) for d in defenses.values()] for shown, own in names[kind].items()}
        right = {shown: [points(d, own) for d in defenses.values()] for shown, own in names[kind].items()}
        tables = {f"accuracy_on_{kind}s.csv": right} | ({"hit_target_class.csv": won} if kind != "attack" else {})
        for name, table in tables.items():
            save_csv(folder / name, ["", *defenses], ([shown, *counts] for shown, counts in table.items()))
        rank(f"{kind}_ranking.csv", "AttackName", {shown: sum(counts) for shown, counts in won.items()})
        for column, shown in enumerate(defenses):
            defended[shown] += sum(counts[column] for counts in right.values())
    rank("defense_ranking.csv", "DefenseName", defended)
    if every_label:
        save_csv(folder / "all_classification.csv", ALL_COLUMNS, _every_label(matches, names), CRLF)


def _every_label(matches: Matches, names: Names) -> Iterator[tuple[object, ...]]:
    sources, places = matches.record.sources, {player.name: place for place, player in enumerate(matches.defenses)}
    labels = {player.name: matches.labels(player) for player in matches.attacks}
    for defense, own_defense in names["defense"].items():
        for kind in ATTACKS:
            for attack, own_attack in names[kind].items():
                if own_attack in labels and own_defense in places:
                    said = labels[own_attack][places[own_defense]].tolist()
                    rows = sorted(zip(sources.ids, said, sources.labels, sources.targets, strict=True))
                    yield from ((attack, kind != "attack", defense, *row) for row in rows if row[1] != UNANSWERED)
