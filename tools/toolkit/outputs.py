"""The toolkit's seven CSV files."""

from collections.abc import Iterator
from pathlib import Path

from ...harness.scoring.export import save_csv
from ...harness.scoring.matches import NO_LABEL, Matches
from ...harness.store import Kind
from .inputs import Names

CRLF = "\r\n"  # where the toolkit used the csv module
ATTACKS: tuple[Kind, ...] = ("attack", "targeted_attack")
ALL_COLUMNS = ("AttackName", "IsTargeted", "DefenseName", "ImageId", "PredictedLabel", "TrueLabel", "TargetClass")


def write_toolkit_files(matches: Matches, names: Names, folder: Path, *, every_label: bool) -> None:
    """Raw counts, and every entry is an opponent, as there. But only a label that was given earns a point."""
    players = {player.name: player for player in matches.record.players if player.kind}
    defenses = names["defense"]

    def points(player: str, attack: str, defense: str) -> int:
        return int(matches.earned(players[player], attack, defense).sum()) if player in players else 0

    def rank(name: str, column: str, scores: dict[str, int]) -> None:
        save_csv(folder / name, (column, "Score"), sorted(scores.items(), key=lambda item: -item[1]), CRLF)

    folder.mkdir(parents=True, exist_ok=True)
    defended = dict.fromkeys(defenses, 0)
    for kind in ATTACKS:
        won = {shown: [points(own, own, d) for d in defenses.values()] for shown, own in names[kind].items()}
        right = {shown: [points(d, own, d) for d in defenses.values()] for shown, own in names[kind].items()}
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
    sources = matches.record.sources
    for defense, own_defense in names["defense"].items():
        for kind in ATTACKS:
            for attack, own_attack in names[kind].items():
                said = matches.labels(own_attack, own_defense).tolist()
                rows = sorted(zip(sources.ids, said, sources.labels, sources.targets, strict=True))
                yield from ((attack, kind != "attack", defense, *row) for row in rows if row[1] != NO_LABEL)
