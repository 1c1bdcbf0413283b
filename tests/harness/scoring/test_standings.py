"""Random rounds, scored again with plain loops straight from the rules."""

import random
from fractions import Fraction
from statistics import mean

import numpy as np
import pytest

from advarena.harness.scoring.bootstrap import intervals, is_surely_ahead, resampled_means
from advarena.harness.scoring.matches import Matches
from advarena.harness.scoring.standings import standings
from advarena.harness.settings import Settings
from advarena.harness.store import KINDS, Batch, Play, Player, Result, Round, Sources

LABELS, TARGETS = [0, 1, 2, 0, 1, 2], [1, 2, 0, 2, 0, 1]
N = len(LABELS)


def random_round(seed):
    dice = random.Random(seed)
    kinds = {f"{dice.choice('abc')}/{number}": dice.choice([*KINDS, "defense"]) for number in range(dice.randint(1, 9))}
    images = {name: [i for i in range(N) if dice.random() > 0.05] for name in kinds if kinds[name] != "defense"}
    answers = {
        (attack, defense): {i: dice.randrange(4) for i in images[attack] if dice.random() > 0.02}
        for attack in images
        for defense in kinds.keys() - images.keys()
    }
    return kinds, images, answers, dice.random() < 0.3


def our_standings(kinds, images, answers, count_own_team):
    def labelled(given):
        return Result("ok", sources=np.array(list(given), int), labels=np.array(list(given.values()), int))

    sources = Sources(
        dataset="",
        classes=3,
        first_label=0,
        class_names=None,
        shape=(1, 1, 1),
        secret="",
        ids=list("uvwxyz"),
        labels=LABELS,
        targets=TARGETS,
        epsilons=[4] * N,
        parts=[(0, N)],
        batches=[Batch(epsilon=4, sources=list(range(N)), pack="")],
    )
    plays = [Play(name, "", 0, Result("ok", sources=np.array(held, int))) for name, held in images.items()]
    plays += [Play(name, "clean", 0, labelled(dict(enumerate(LABELS)))) for name in kinds if name not in images]
    plays += [Play(defense, attack, 0, labelled(given)) for (attack, defense), given in answers.items()]
    players = [Player(name=name, team=name[0], kind=kind) for name, kind in kinds.items()]
    record = Round(settings=Settings(count_own_team=count_own_team), sources=sources, players=players, runtime="")
    return standings(Matches(record, plays))


def by_the_rules(name, kinds, images, answers, count_own_team):
    whole = [attack for attack in images if len(images[attack]) == N]
    defenses = [d for d in kinds if d not in images and all(len(answers[attack, d]) == N for attack in whole)]
    points = {}
    for other in whole if kinds[name] == "defense" else defenses:
        if other[0] != name[0] or count_own_team:
            given = answers[(other, name) if kinds[name] == "defense" else (name, other)].items()
            points[other] = {
                "attack": sum(label != LABELS[i] for i, label in given),
                "targeted_attack": sum(label == TARGETS[i] for i, label in given),
                "defense": sum(label == LABELS[i] for i, label in given),
            }[kinds[name]]
    complete = name in whole + defenses
    if not points:
        return 0, None, None, complete

    def score(points):
        teams = {other[0] for other in points}
        return mean(mean(Fraction(points[other], N) for other in points if other[0] == team) for team in teams)

    if name in images:
        fewer = {other: count for other, count in points.items() if len(answers[name, other]) == len(images[name])}
        points = fewer if fewer and score(fewer) < score(points) else points
    return sum(points.values()), float(score(points)), min(points.values()) / N, complete


@pytest.mark.parametrize("seed", range(40))
def test_scores_and_ranks_follow_the_rules(seed):
    played = random_round(seed)
    tables = our_standings(*played)
    assert {row.entry for rows in tables.entries.values() for row in rows} == played[0].keys()
    for kind in KINDS:
        for row in tables.entries[kind]:
            assert (row.points, row.score, row.worst, row.complete) == by_the_rules(row.entry, *played)
            assert row.score is None or 0 <= row.low <= row.score <= row.high <= 1
        for rows in (tables.entries[kind], tables.teams[kind]):
            scores = sorted((row.score for row in rows if row.score is not None), reverse=True)
            assert [row.rank for row in rows if row.rank] == [scores.index(score) + 1 for score in scores]
        for team in tables.teams[kind]:
            assert (team.score or 0) == max(row.score or 0 for row in tables.entries[kind] if row.team == team.team)


@pytest.mark.parametrize("seed", range(60))
def test_withholding_an_output_never_raises_a_score(seed):
    kinds, images, answers, own = random_round(seed)

    def score(name, images, answers):
        return next(r.score for r in our_standings(kinds, images, answers, own).entries[kinds[name]] if r.entry == name)

    def without(source, pairs):
        return answers | {pair: {i: label for i, label in answers[pair].items() if i != source} for pair in pairs}

    for name in kinds:
        if (before := score(name, images, answers)) is None:
            continue
        source, pairs = seed % N, [pair for pair in answers if name in pair]
        if name not in images:
            assert score(name, images, without(source, pairs[: 1 + seed % 2])) <= before
        elif all(source in answers[pair] for pair in pairs):  # nobody can know that a defense would have failed on it
            fewer = images | {name: [i for i in images[name] if i != source]}
            assert score(name, fewer, without(source, pairs)) <= before


def test_an_attack_gains_no_easy_opponent_by_staying_incomplete():
    kinds, images = {"a": "attack", "hard": "defense", "weak": "defense"}, {"a": list(range(N - 1))}
    answers = {("a", "hard"): dict(enumerate(LABELS[:-1])), ("a", "weak"): dict.fromkeys(range(1, N - 1), 9)}
    assert our_standings(kinds, images, answers, False).entries["attack"][0].score == 0


def test_intervals_match_the_normal_approximation():
    wins = (np.arange(5000) < 1500).astype(float)
    margin = 1.96 * (0.3 * 0.7 / 5000) ** 0.5
    bounds = intervals(resampled_means(np.stack([wins, np.ones(5000)]), seed=0))
    np.testing.assert_allclose(bounds, [[0.3 - margin, 0.3 + margin], [1, 1]], atol=0.0012)
    assert (bounds[0] == intervals(resampled_means(wins[None], seed=0))[0]).all()


def test_pairing_tells_apart_what_overlapping_intervals_cannot():
    images = np.arange(1000)
    means = resampled_means(np.stack([images < 510, images < 500, images >= 500]).astype(float), seed=0)
    assert intervals(means)[0, 0] < intervals(means)[1, 1]
    assert [is_surely_ahead(means[0], other) for other in means] == [False, True, False]
