"""The latest round's results, arranged by who met whom."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..rounds.plan import plays_on
from ..store import CLEAN, Play, Player, Result, Round

NO_LABEL = np.iinfo(np.int64).min

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Matches:
    record: Round
    plays: list[Play]
    benched: dict[str, str] = field(default_factory=dict)  # the entries that don't play, and why

    @cached_property
    def plays_of(self) -> dict[str, list[Play]]:
        plays = defaultdict(list)
        for play in self.plays:
            plays[play.entry].append(play)
        return plays

    @cached_property
    def attacks(self) -> list[Player]:
        """Targeted ones too."""
        return [player for player in self.record.players if player.kind in ("attack", "targeted_attack")]

    @cached_property
    def defenses(self) -> list[Player]:
        return [player for player in self.record.players if player.kind == "defense"]

    @cached_property
    def true_labels(self) -> NDArray[np.int64]:
        return np.array(self.record.sources.labels)

    @cached_property
    def targets(self) -> NDArray[np.int64]:
        return np.array(self.record.sources.targets)

    @cached_property
    def has_image(self) -> dict[str, Mask]:
        """For each attack, the sources that it delivered an image for."""
        masks = {CLEAN: np.ones(len(self.true_labels), bool)}
        for attack in self.attacks:
            masks[attack.name] = np.zeros(len(self.true_labels), bool)
            for result in self._results[attack.name, ""].values():
                masks[attack.name][result.sources] = True
        return masks

    def packs(self, attack: str) -> list[tuple[str, list[int]]]:
        """The stored files with an attack's images, each with its sources."""
        if attack == CLEAN:
            return [(batch.pack, batch.sources) for batch in self.record.sources.batches]
        return [(result.pack, result.sources.tolist()) for result in self._results[attack, ""].values() if result.pack]

    def labels(self, attack: str, defense: str) -> NDArray[np.int64]:
        labels = np.full(len(self.true_labels), NO_LABEL)
        for result in self._results[defense, attack].values():
            labels[result.sources] = result.labels
        return labels

    def earned(self, player: Player, attack: str, defense: str) -> Mask:
        """The sources that earn `player` a point in this matchup. A missing image or label earns nobody anything."""
        labels = self.labels(attack, defense)
        if player.kind == "attack":
            return np.asarray((labels != self.true_labels) & (labels != NO_LABEL))
        return np.asarray(labels == (self.true_labels if player.kind == "defense" else self.targets))

    def is_out(self, defense: Player) -> bool:
        """It can't be started, or it failed on the clean images, so it meets no attack."""
        if defense.verdict:
            return defense.verdict == "invalid"
        return self.has_run(defense) and not plays_on(self._results[defense.name, CLEAN].values())

    def has_run(self, player: Player) -> bool:
        """Whether the jobs that need no opponent all have results."""
        if player.verdict:
            return player.verdict == "invalid"
        if player.kind == "defense":
            return len(self._results[player.name, CLEAN]) == len(self.record.sources.parts)
        return len(self._results[player.name, ""]) == len(self.record.sources.batches)

    def is_played(self, attack: Player | None, defense: Player) -> bool:
        """No attack stands for the clean images."""
        return self.is_decided(attack, defense) if attack else self.has_run(defense)

    def is_decided(self, attack: Player, defense: Player) -> bool:
        """Whether no job of this matchup is still to run."""
        if self.is_out(defense):
            return True
        if not (self.has_run(attack) and self.has_run(defense)):
            return False
        return len(self._results[defense.name, attack.name]) == self._parts_with_images[attack.name]

    @cached_property
    def _parts_with_images(self) -> dict[str, int]:
        parts = self.record.sources.parts
        return {
            name: sum(bool(mask[start:stop].any()) for start, stop in parts) for name, mask in self.has_image.items()
        }

    @cached_property
    def _results(self) -> dict[tuple[str, str], dict[int, Result]]:
        """By entry and opponent, then by part. To scoring, a job that we spoilt has not run."""
        results: dict[tuple[str, str], dict[int, Result]] = defaultdict(dict)
        for play in self.plays:
            if play.result.verdict != "harness_error":
                results[play.entry, play.opponent][play.part] = play.result
        return results
