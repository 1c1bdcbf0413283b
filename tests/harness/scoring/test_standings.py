"""Rounds scored again with plain loops, straight from the rules page."""

from fractions import Fraction
from statistics import mean
from types import SimpleNamespace

import numpy as np
import pytest

from advarena.harness.game import SCORINGS
from advarena.harness.game.outcomes import WRONG
from advarena.harness.game.scorings import rate
from advarena.harness.scoring.bootstrap import RESAMPLES, intervals, is_surely_ahead, resampled_means
from advarena.harness.scoring.selection import standings_of
from tests.harness.scoring.contests import KINDS, from_counts, random_contest


def played(contest, name, other, final=False):
    """What each image pays `name`."""
    attack, defense = contest.pair(name, other)
    pay = []
    for source in range(contest.size):
        said, label = contest.answers[attack, defense].get(source), contest.label(source)
        if source not in contest.images[attack]:
            pay.append(not final and name == defense and contest.clean[defense].get(source) == label)
        elif said is None:
            pay.append(not final and contest.kinds[name] == "attack")
        else:
            wins = {
                "attack": said != label,
                "targeted_attack": said == contest.target(source),
                "defense": said == label,
            }
            pay.append(wins[contest.kinds[name]])
    return np.array([Fraction(one) for one in pay])


def counts(contest, name):
    return bool(contest.clean.get(name) or contest.images.get(name))


def by_team(values):
    return mean(mean(value for other, value in values.items() if other[0] == team) for team in {o[0] for o in values})


def borrowed(contest, name, own, rivals, opponents):
    leads, alike = {}, []
    for rival in rivals:
        if neutral := [other for other in opponents if other[0] not in (name[0], rival[0])]:
            gaps = {other: played(contest, rival, other) - played(contest, name, other) for other in neutral}
            leads[rival] = by_team({other: mean(gap) for other, gap in gaps.items()})
            alike += [] if any(gap.any() for gap in gaps.values()) else [rival]

    def average(chosen):
        return sum(played(contest, rival, own) for rival in chosen) / len(chosen)

    if alike or not leads:
        return average(alike or rivals)
    known = sorted(set(leads.values()))
    at = {lead: average([rival for rival in leads if leads[rival] == lead]) for lead in known}
    if known[0] >= 0 or known[-1] <= 0:
        return at[min(known, key=abs)]
    low, high = max(lead for lead in known if lead < 0), min(lead for lead in known if lead >= 0)
    return at[low] + (at[high] - at[low]) * (0 - low) / (high - low)


def by_the_five_rules(contest, name, count_own_team):
    """What each image pays it against each opponent."""
    track = [one for one, kind in contest.kinds.items() if kind == contest.kinds[name] and counts(contest, one)]
    opponents = [one for one in contest.other_side(name) if counts(contest, one) and one in (contest.panel or [one])]
    if count_own_team:
        return {other: played(contest, name, other) for other in opponents}
    opponents = [other for other in opponents if {one[0] for one in track} != {other[0]}]
    rivals = [one for one in track if one[0] != name[0]]
    return {
        other: borrowed(contest, name, other, rivals, opponents)
        if other[0] == name[0] and counts(contest, name)
        else played(contest, name, other)
        for other in opponents
    }


@pytest.mark.parametrize("seed", range(150))
def test_scores_follow_the_five_rules(seed):
    contest, count_own_team = random_contest(seed), seed % 5 == 0
    rows = contest.rows(count_own_team=count_own_team)
    assert rows.keys() == contest.kinds.keys()
    for name, row in rows.items():
        pay = by_the_five_rules(contest, name, count_own_team)
        assert (row.opponents, row.complete) == (len(pay), counts(contest, name))
        assert row.against == {other: float(mean(played(contest, name, other))) for other in contest.other_side(name)}
        if not pay:
            assert row.score is row.rank is None and "no opponent" in row.note
            continue
        rates = {other: mean(values) for other, values in pay.items()}
        assert (row.score, row.worst) == (float(by_team(rates)), float(min(rates.values())))
        assert row.points == pytest.approx(float(sum(rates.values()) * contest.size), abs=0.0051)
        assert row.worst_per_image == pytest.approx(float(mean(map(min, zip(*pay.values(), strict=True)))))
        own = [other for other in pay if other[0] == name[0] and row.complete and not count_own_team]
        assert row.borrowed == {other: float(rates[other]) for other in own}


@pytest.mark.parametrize("seed", range(60))
def test_2017_scores_follow_that_final(seed):
    contest = random_contest(seed)
    contest.panel = None
    whole = [attack for attack, held in contest.images.items() if len(held) == contest.size]
    whole += [
        defense
        for defense in contest.clean
        if counts(contest, defense)
        and all(len(contest.answers[a, defense]) == len(held) for a, held in contest.images.items())
    ]
    for name, row in contest.rows(scoring="2017").items():
        points = [sum(played(contest, name, other, final=True)) for other in contest.other_side(name) if other in whole]
        assert (row.points, row.complete, row.borrowed) == (sum(points), name in whole, {})
        assert row.score == (float(sum(points) / (len(points) * contest.size)) if points else None)


@pytest.mark.parametrize("seed", range(20))
def test_where_all_work_and_each_entry_is_a_team_the_two_scorings_agree(seed):
    matches = random_contest(seed, failing=False).matches()
    for player in matches.record.players:
        player.team = player.name
    ours = standings_of(matches)
    matches.record.rules.scoring = "2017"
    assert standings_of(matches) == ours


@pytest.mark.parametrize("seed", range(20))
def test_ranks_follow_the_scores_and_a_team_stands_where_its_best_entry_does(seed):
    tables = standings_of(random_contest(seed).matches())
    for kind in KINDS:
        for rows in (tables.entries[kind], tables.teams[kind]):
            scores = sorted((row.score for row in rows if row.score is not None), reverse=True)
            assert [row.rank for row in rows if row.rank] == [scores.index(score) + 1 for score in scores]
        for team in tables.teams[kind]:
            assert (team.score or 0) == max(row.score or 0 for row in tables.entries[kind] if row.team == team.team)


def test_the_worked_table_of_the_rules_page():
    rows = from_counts(
        100,
        {
            "a/attack": {"a/defense": 95, "y/plain": 70, "z/robust": 30},
            "b/attack": {"a/defense": 40, "y/plain": 80, "z/robust": 40},
            "c/attack": {"a/defense": 20, "y/plain": 60, "z/robust": 20},
        },
    ).rows()
    assert [rows[f"{team}/attack"].score for team in "abc"] == [130 / 300, 160 / 300, 100 / 300]
    assert rows["a/attack"].borrowed == {"a/defense": 0.3} and rows["a/attack"].against["a/defense"] == 0.95
    assert rows["a/attack"].borrowed_from == {"b/attack": 0.5, "c/attack": 0.5}


def test_owning_the_strong_defense_does_not_lift_a_weaker_attack():
    rows = from_counts(100, {"a/x": {"a/d": 5, "z/d": 80}, "b/x": {"a/d": 15, "z/d": 90}}).rows()
    assert (rows["a/x"].score, rows["b/x"].score) == (0.475, 0.525)


def test_two_teams_tie_until_any_third_party_parts_them():
    fooled = {"a/x": {"a/d": 0, "b/d": 90}, "b/x": {"a/d": 10, "b/d": 0}}
    rows = from_counts(100, fooled).rows()
    assert {(row.rank, row.score) for row in rows.values()} == {(1, 0.5)}
    assert all("a baseline would part them" in row.note for row in rows.values())
    rows = from_counts(100, fooled | {"z/x": {"a/d": 20, "b/d": 30}}).rows()
    assert rows["a/x"].score > rows["b/x"].score and rows["a/d"].score > rows["b/d"].score
    assert not any(row.note for row in rows.values())


def test_an_interval_resamples_borrowed_results_with_the_others():
    contest = from_counts(
        40, {"a/x": {"a/d": 40, "z/d": 20}, "b/x": {"a/d": 4, "z/d": 10}, "c/x": {"a/d": 36, "z/d": 30}}
    )
    images = np.arange(40)
    per_image = ((images < 20) + (1.0 * (images < 4) + (images < 36)) / 2) / 2
    drawn = np.random.default_rng(5).integers(40, size=(RESAMPLES, 40))
    row = contest.rows(seed=5)["a/x"]
    assert [row.low, row.high] == pytest.approx(np.percentile(per_image[drawn].mean(axis=1), [2.5, 97.5]))


def test_a_new_scoring_needs_only_its_line_in_the_table(monkeypatch):
    def pay(meeting):
        attack = (meeting.outcomes == WRONG) * (1 - meeting.distances / meeting.epsilons)
        return attack, 1 - attack

    monkeypatch.setitem(SCORINGS, "near", SimpleNamespace(KNOWS_TEAMS=True, pay=pay, opponents=rate.opponents))
    rows = from_counts(10, {"a/x": {"a/d": 10, "z/d": 8}, "b/x": {"a/d": 4, "z/d": 2}}).rows(scoring="near")
    assert (rows["a/x"].score, rows["z/d"].score) == (0.45, 0.625)  # each success is at 1 of 4 levels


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
