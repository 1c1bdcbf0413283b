"""A round's results, arranged by who met whom."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..game import ACCESSES, TRACKS, Track
from ..game.access import Access
from ..game.outcomes import UNANSWERED, Labels, Mask, Outcomes, outcomes_of
from ..store import Heading, Play, Player, Result, Round, Step, Store


def track_of(player: Player) -> Track:
    assert player.kind
    return TRACKS[player.kind]


@dataclass(frozen=True)
class Matches:
    """Where a method takes an attack, None asks about the untouched images."""

    heading: Heading
    record: Round
    plays: list[Play]

    @classmethod
    def read(cls, store: Store, heading: Heading) -> Matches:
        return cls(heading, store.rounds.record(heading.number), store.rounds.plays(heading.number))

    @cached_property
    def plays_of(self) -> dict[str, list[Play]]:
        plays = defaultdict(list)
        for play in self.plays:
            plays[play.entry].append(play)
        return plays

    @cached_property
    def attacks(self) -> list[Player]:
        """Targeted ones too."""
        return [player for player in self.record.players if player.kind and track_of(player).is_attack]

    @cached_property
    def defenses(self) -> list[Player]:
        return [player for player in self.record.players if player.kind and not track_of(player).is_attack]

    @cached_property
    def waiting(self) -> set[str]:
        """The entries with a job that has no result. One that we spoilt has none."""
        waiting = {player.name for player in self.record.players if not self.has_run(player)}
        ready = np.array([attack.name not in waiting for attack in self.attacks], bool)
        unmet = zip(self.defenses, (~self.played[ready]).sum(axis=0), strict=True)
        return waiting | {defense.name for defense, has_some in unmet if has_some and self.plays_on(defense)}

    @property
    def is_provisional(self) -> bool:
        """A finished round is so only if damage to the store has taken some of its results."""
        return self.heading.finished is None or bool(self.waiting)

    def has_run(self, player: Player) -> bool:
        """Whether the jobs that need no opponent all have results."""
        if player.verdict:
            return player.verdict == "invalid"
        return len(self._first[player.name]) == self._first_job_counts[track_of(player)]

    def plays_on(self, player: Player) -> bool:
        return player.name in self._playing_on

    @cached_property
    def played(self) -> Mask:
        """[attack, defense]: whether no job of that matchup is still to run."""
        played = np.zeros((len(self.attacks), len(self.defenses)), bool)
        for row, attack in zip(played, self.attacks, strict=True):
            if self.has_run(attack):
                wanted = len(self._access.matchup_jobs(self._first[attack.name], self.record.sources))
                met = self._matchups[attack.name]
                row[:] = [not self.plays_on(one) or len(met.get(one.name, ())) == wanted for one in self.defenses]
        return played & self.played_against(None)

    def played_against(self, attack: Player | None) -> Mask:
        """[defense]"""
        if attack is None:
            return np.array([self.has_run(defense) for defense in self.defenses], bool)
        return np.asarray(self.played[[one.name for one in self.attacks].index(attack.name)])

    def packs(self, attack: Player | None) -> list[tuple[str, list[int]]]:
        """The stored files with an attack's images, each with its sources."""
        if attack is None:
            return [(batch.pack, batch.sources) for batch in self.record.sources.batches]
        return [(result.pack, result.sources.tolist()) for result in self._first[attack.name] if result.pack]

    def distances(self, attack: Player | None) -> NDArray[np.float32]:
        """Before clipping, and NaN where the attack delivered no image."""
        distances = np.full(len(self._true_labels), np.nan if attack else 0, np.float32)
        for result in self._first[attack.name] if attack else ():
            distances[result.sources] = result.distances
        return distances

    def labels(self, attack: Player | None) -> Labels:
        """[defense, image]"""
        labels = np.full((len(self.defenses), len(self._true_labels)), UNANSWERED)
        results = self._matchups[attack.name] if attack else self._first
        for row, defense in zip(labels, self.defenses, strict=True):
            for result in results.get(defense.name, ()):
                row[result.sources] = result.labels
        return labels

    def outcomes(self, attack: Player | None) -> Outcomes:
        """[defense, image]"""
        targets = np.array(self.record.sources.targets) if attack and track_of(attack).is_targeted else None
        return outcomes_of(self.labels(attack), ~np.isnan(self.distances(attack)), self._true_labels, targets)

    @property
    def _access(self) -> Access:
        return ACCESSES[self.record.rules.access]

    @cached_property
    def _true_labels(self) -> Labels:
        return np.array(self.record.sources.labels)

    @cached_property
    def _first_job_counts(self) -> dict[Track, int]:
        return {track: len(self._access.first_jobs(track, self.record.sources)) for track in TRACKS.values()}

    @cached_property
    def _playing_on(self) -> set[str]:
        started = (player for player in self.attacks + self.defenses if self.has_run(player))
        return {player.name for player in started if self._access.plays_on(track_of(player), self._first[player.name])}

    @cached_property
    def _first(self) -> dict[str, list[Result]]:
        """The results that need no opponent, by entry."""
        results = defaultdict(list)
        for play in self._ended("perturb", "clean"):
            results[play.entry].append(play.result)
        return results

    @cached_property
    def _matchups(self) -> dict[str | None, dict[str, list[Result]]]:
        """By attack, then by defense."""
        results: dict[str | None, dict[str, list[Result]]] = defaultdict(dict)
        for play in self._ended("matchup"):
            results[play.opponent].setdefault(play.entry, []).append(play.result)
        return results

    def _ended(self, *steps: Step) -> list[Play]:
        return [play for play in self.plays if play.step in steps and play.result.verdict != "harness_error"]
