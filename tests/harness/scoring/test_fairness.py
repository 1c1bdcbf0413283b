"""What no team can do, on both sides of the table. Each property is tried on every entry of many random rounds."""

import copy
import random

import pytest

from tests.harness.scoring.contests import random_contest

pytestmark = pytest.mark.parametrize("seeds", [range(start, start + 12) for start in range(1000, 1048, 12)])


def figures(row):
    return row.rank, row.score, row.low, row.high, row.worst, row.worst_per_image, row.points, row.by_epsilon


def each_entry(seeds):
    sides = set()
    for seed in seeds:
        contest, dice = random_contest(seed), random.Random(seed)
        for name in contest.kinds:
            sides.add(contest.kinds[name])
            yield copy.deepcopy(contest), name, dice
    assert len(sides) == 3


def winning_answer(contest, name, source):
    return {"attack": 9, "targeted_attack": contest.target(source), "defense": contest.label(source)}[
        contest.kinds[name]
    ]


def test_identical_entries_get_identical_scores_whatever_else_their_teams_enter(seeds):
    borrowing = 0
    for contest, name, dice in each_entry(seeds):
        first, second = (f"{team}/copy{number}" for number, team in enumerate(dice.choices("abcdefg", k=2)))
        rows = contest.with_copy(name, first).with_copy(name, second).rows()
        assert figures(rows[name]) == figures(rows[first]) == figures(rows[second])
        borrowing += bool(rows[first].borrowed)
    assert borrowing > 5


def test_an_entry_that_does_as_well_on_every_image_never_scores_lower(seeds):
    ahead = 0
    for contest, name, dice in each_entry(seeds):
        contest = contest.with_copy(name, "x/worse").with_copy(name, "y/better")
        contest.originals = {}
        for other in contest.other_side(name):
            answers = contest.answers[contest.pair("y/better", other)]
            answers |= {i: winning_answer(contest, name, i) for i in answers if dice.random() < 0.3}
        worse, better = map(contest.rows().get, ("x/worse", "y/better"))
        assert (better.score or 0) >= (worse.score or 0)
        ahead += (better.score or 0) > (worse.score or 0)
    assert ahead > 20


def test_an_opponent_that_treats_all_alike_pays_them_all_alike_whoever_enters_it(seeds):
    borrowing = 0
    for contest, name, dice in each_entry(seeds):
        everything, contest.panel = range(contest.size), None
        said = {source: dice.choice([-1, 0, 1, 2]) for source in everything if dice.random() < 0.9}
        junk, is_defense = f"{name[0]}/junk", name in contest.images
        contest.kinds[junk] = "defense" if is_defense else dice.choice(["attack", "targeted_attack"])
        if is_defense:
            contest.clean[junk] = {0: -1}
        else:
            contest.images[junk] = list(everything)
        faced = [other for other in contest.other_side(junk) if contest.images.get(other) or contest.clean.get(other)]
        for other in contest.other_side(junk):
            if other in faced and is_defense:  # or they would not all be treated alike
                contest.images[other] = list(everything)
            contest.answers[contest.pair(junk, other)] = dict(said) if other in faced else {}
        rows = contest.rows()
        track = [rows[other] for other in faced if contest.kinds[other] == contest.kinds[name]]
        assert len({row.borrowed.get(junk, row.against[junk]) for row in track}) <= 1
        assert len({row.opponents for row in track}) <= 1
        borrowing += junk in rows[name].borrowed
    assert borrowing > 20


def test_what_a_defense_says_of_its_own_teams_images_changes_no_score(seeds):
    changed = 0
    for seed in seeds:
        contest = random_contest(seed)
        before = contest.rows()
        for favoured in (0, 1):
            for attack, defense in contest.answers:
                if attack[0] == defense[0] and not contest.is_out(defense):
                    name = (attack, defense)[favoured]
                    contest.answers[attack, defense] = {
                        i: winning_answer(contest, name, i) for i in contest.images[attack]
                    }
            after = contest.rows()
            assert {name: figures(row) for name, row in after.items()} == {n: figures(r) for n, r in before.items()}
            changed += any(row.against != before[name].against for name, row in after.items())
    assert changed > 5


def test_withholding_an_output_never_raises_a_rate_and_changes_nobody_elses_standing_as_an_opponent(seeds):
    fell = 0
    for contest, name, dice in each_entry(seeds):
        before, withheld = contest.rows(), dice.sample(range(contest.size), dice.choice([1, 1, contest.size]))
        if name in contest.images:
            contest.images[name] = [source for source in contest.images[name] if source not in withheld]
        elif dice.random() < 0.3:
            contest.clean[name] = {i: label for i, label in contest.clean[name].items() if i not in withheld}
        for other in contest.other_side(name):
            if name in contest.images or contest.is_out(name) or dice.random() < 0.7:
                pair = contest.pair(name, other)
                kept = {} if contest.is_out(pair[1]) else contest.answers[pair]
                contest.answers[pair] = {source: label for source, label in kept.items() if source not in withheld}
        after = contest.rows()
        assert all(rate <= before[name].against[other] for other, rate in after[name].against.items())
        assert all(row.complete == before[other].complete for other, row in after.items() if other != name)
        fell += after[name].against != before[name].against
    assert fell > 20


def test_an_entry_that_delivers_nothing_moves_no_other_score(seeds):
    for contest, name, dice in each_entry(seeds):
        before, idle = contest.rows(), f"{dice.choice('abcz')}/idle"
        contest.kinds[idle] = contest.kinds[name]
        (contest.clean if name in contest.clean else contest.images)[idle] = {} if name in contest.clean else []
        contest.answers |= {contest.pair(idle, other): {} for other in contest.other_side(idle)}
        after = contest.rows()
        assert not after[idle].score and all(after[one].score == row.score for one, row in before.items())


def test_a_job_that_has_not_run_is_no_failure(seeds):
    tried = 0
    for seed in seeds:
        contest = random_contest(seed)
        whole = contest.rows()
        for (attack, defense), given in contest.answers.items():
            if given:
                assert contest.matches(without=[(defense, attack)]).waiting == {defense}
                rows = contest.rows(without=[(defense, attack)])
                assert all(row.complete == whole[name].complete for name, row in rows.items())
                assert rows[attack].against[defense] is rows[defense].against[attack] is None
                for name, row in rows.items():
                    is_missing = (row.score, row.rank, row.note) == (None, None, "results are missing")
                    assert row.score == whole[name].score or is_missing or row.borrowed
                tried += 1
    assert tried > 20
