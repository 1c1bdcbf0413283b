"""Made-up rounds, as plain dicts, and our standings of them. An entry's team is the first letter of its name."""

import copy
import random
from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

from advarena.harness.scoring.matches import Matches
from advarena.harness.scoring.selection import standings_of
from advarena.harness.store import Heading, Play, Player, Result, Round, Rules, SourceBatch, Sources

KINDS = ("attack", "targeted_attack", "defense")


@dataclass
class Contest:
    size: int = 8
    kinds: dict = field(default_factory=dict)
    images: dict = field(default_factory=dict)  # attack -> the sources that it delivered
    clean: dict = field(default_factory=dict)  # defense -> {source: label}
    answers: dict = field(default_factory=dict)  # (attack, defense) -> {source: label}
    originals: dict = field(default_factory=dict)  # of the entries that are copies
    panel: set | None = None

    def label(self, source):
        return source % 3

    def target(self, source):
        return (source + 1) % 3

    def is_out(self, defense):
        return not self.clean[defense]

    def other_side(self, name):
        return list(self.images if name in self.clean else self.clean)

    def pair(self, name, other):
        return (other, name) if name in self.clean else (name, other)

    def with_copy(self, original, name):
        twin = copy.deepcopy(self)
        twin.kinds[name], twin.originals[name] = self.kinds[original], original
        table = twin.clean if original in self.clean else twin.images
        table[name] = copy.copy(table[original])
        for other in self.other_side(original):
            twin.answers[twin.pair(name, other)] = dict(self.answers[self.pair(original, other)])
        return twin

    def matches(self, without=(), **rules):
        """`without` are the (entry, opponent) whose job has not run."""
        everything = list(range(self.size))
        sources = Sources(
            dataset="",
            classes=3,
            first_label=0,
            class_names=None,
            shape=(1, 1, 1),
            secret="",
            ids=list(map(str, everything)),
            labels=list(map(self.label, everything)),
            targets=list(map(self.target, everything)),
            epsilons=[4] * self.size,
            parts=[(0, self.size)],
            batches=[SourceBatch(epsilon=4, sources=everything, pack="")],
        )
        digests = {name: self.originals.get(name, name) for name in self.kinds}
        plays = []
        for name, held in self.images.items():
            made = {"sources": np.array(held, int), "distances": np.full(len(held), 1.0)}
            plays.append(Play(name, "perturb", None, 0, Result("ok", pack=digests[name] if held else None, **made)))
        plays += [Play(name, "clean", None, 0, labelled(given)) for name, given in self.clean.items()]
        plays += [
            Play(defense, "matchup", attack, 0, labelled(given))
            for (attack, defense), given in self.answers.items()
            if self.images[attack] and not self.is_out(defense)
        ]
        players = [
            Player(name=name, team=name[0], kind=kind, digest=digests[name], is_on_panel=name in (self.panel or [name]))
            for name, kind in self.kinds.items()
        ]
        plays = [play for play in plays if (play.entry, play.opponent) not in without]
        heading = Heading(1, None, datetime(2027, 1, 1), None if without else datetime(2027, 1, 1))
        return Matches(heading, Round(rules=Rules(**rules), sources=sources, players=players), plays)

    def rows(self, without=(), **rules):
        tables = standings_of(self.matches(without, **rules))
        return {row.entry: row for rows in tables.entries.values() for row in rows}


def labelled(given):
    return Result("ok", sources=np.array(list(given), int), labels=np.array(list(given.values()), int))


def random_contest(seed, failing=True):
    """Few images and few teams, so that ties, equal leads and teams without a third party are common."""
    dice = random.Random(seed)
    contest, teams = Contest(dice.choice([3, 8, 8, 20])), "abcdef"[: dice.randint(2, 6)]

    def some(sources):
        keeps = dice.choice([1, 1, 1, 1, 0.8, 0.8, 0]) if failing else 1
        return [source for source in sources if dice.random() < keeps]

    def said(sources, skill):
        return {i: contest.label(i) if dice.random() < skill else dice.randrange(4) for i in some(sources)}

    for number in range(dice.randint(2, 14)):
        name = f"{dice.choice(teams)}/{number}"
        contest.kinds[name] = dice.choice(["attack", "attack", "targeted_attack", "defense", "defense"])
        if contest.kinds[name] == "defense":
            contest.clean[name] = said(range(contest.size), 0.8)
        else:
            contest.images[name] = some(range(contest.size))
    for attack, held in contest.images.items():
        for defense in contest.clean:
            contest.answers[attack, defense] = {} if contest.is_out(defense) else said(held, dice.random())
    if failing and dice.random() < 0.2:
        contest.panel = {name for name in contest.kinds if dice.random() < 0.6}
    return contest


def from_counts(size, fooled):
    """fooled[attack][defense] images get a wrong label, always the first ones."""
    contest = Contest(size)
    for attack, counts in fooled.items():
        contest.kinds[attack], contest.images[attack] = "attack", list(range(size))
        for defense, count in counts.items():
            contest.kinds[defense], contest.clean[defense] = "defense", {i: contest.label(i) for i in range(size)}
            contest.answers[attack, defense] = {i: 9 if i < count else contest.label(i) for i in range(size)}
    return contest
