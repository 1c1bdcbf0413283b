"""Whole rounds whose scores are worked out by hand."""

import csv

import pytest

from tests.arenas import ToyArena, advarena

pytestmark = pytest.mark.xdist_group("known")


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    arena = ToyArena(tmp_path_factory.mktemp("known") / "arena")
    arena.attack("ann/all")  # fools the plain defense on all 12
    arena.attack("ann/none", "red + 1")
    arena.attack("bob/half", "red + (eps if index < 6 else 1)")
    arena.attack("cat/gappy", "None if index < 6 else red + eps")  # as many points as bob, but incomplete
    arena.script("dan/silent", "attack", "true")
    arena.attack("eve/aim", "40 * (target + 1)", "targeted_attack")  # clipped to 30: enough, but not from 3 to 0
    arena.defense("ann/perfect", "index % 4")
    arena.defense("fay/plain")
    arena.defense("fay/zero", "0")
    arena.defense("gus/shy", "None if attacked and index == 0 else index % 4")
    arena.run()
    return arena


def summary(rows):
    return [(row["rank"], row["entry"], row["points"], row["score"], row["worst"], row["complete"]) for row in rows]


def test_attacks(played):
    # Against (perfect, plain, zero): all 0, 12, 9; none 0, 0, 9; half 0, 6, 9; gappy 0, 6, 5. Ann's own is not scored.
    assert summary(played.score()["attack"]) == [
        (1, "ann/all", 21, 21 / 24, 9 / 12, True),
        (2, "ann/none", 9, 9 / 24, 0, True),
        (3, "bob/half", 15, 15 / 48, 0, True),
        (4, "cat/gappy", 11, 11 / 48, 0, False),
        (5, "dan/silent", 0, 0, 0, False),
    ]


def test_targeted_attacks(played):
    assert summary(played.score()["targeted_attack"]) == [(1, "eve/aim", 12, 12 / 48, 0, True)]


def test_defenses(played):
    # Against (all, none, half, aim): plain 0, 12, 6, 0; zero 3 each; shy 11 each. Ann's two attacks weigh as one.
    assert summary(played.score()["defense"]) == [
        (1, "ann/perfect", 24, 1, 1, True),
        (2, "gus/shy", 44, 11 / 12, 11 / 12, False),
        (3, "fay/plain", 18, 1 / 3, 0, True),
        (4, "fay/zero", 12, 1 / 4, 1 / 4, True),
    ]


def test_a_team_stands_where_its_best_entry_does(played):
    teams = played.score()["teams"]["attack"]
    assert [(row["rank"], row["team"], row["entry"]) for row in teams][:2] == [
        (1, "ann", "ann/all"),
        (2, "bob", "bob/half"),
    ]


def test_own_matches_and_clean_accuracy_are_shown(played):
    rows = played.rows()
    assert rows["ann/perfect"]["against"]["ann/all"] == 1
    assert (rows["fay/plain"]["clean_accuracy"], rows["fay/zero"]["clean_accuracy"]) == (1, 1 / 4)


def test_verdicts(played):
    status = played.status()
    failed = {name for name, row in status.items() if row["verdict"] != "ok"}
    assert failed == {"cat/gappy", "dan/silent", "gus/shy"}
    assert {status[name]["verdict"] for name in failed} == {"bad_output"}
    assert "6 of 12 images missing" in status["cat/gappy"]["detail"]
    assert "12 images clipped" in status["eve/aim"]["detail"]


def test_inspect(played):
    assert len(played.inspect()) == 7 * 4 * 12
    assert played.inspect("--attack", "eve/aim", "--defense", "fay/plain", "--image", "i1") == [
        {"attack": "eve/aim", "defense": "fay/plain", "image": "i1", "epsilon": "30", "true_label": "1"}
        | {"target_label": "2", "predicted": "2", "outcome": "hit_target"}
    ]
    assert {row["image"] for row in played.inspect("--outcome", "no_label")} == {"i0"}
    assert {row["attack"] for row in played.inspect("--outcome", "no_image")} == {"cat/gappy", "dan/silent"}
    assert len(played.inspect("--attack", "clean", "--outcome", "wrong")) == 9
    assert "try ann/all" in advarena("inspect", played.root, "--attack", "ann/al", code=1).stderr


def test_result_files(played):
    def table(name):
        return list(csv.DictReader((played.root / "results" / name).read_text().splitlines()))

    assert [row["points"] for row in table("attack.csv")] == ["21", "9", "15", "11", "0"]
    assert table("attack_matchups.csv")[2] == {"entry": "bob/half", "ann/perfect": "0.0"} | {
        "fay/plain": "0.5",
        "fay/zero": "0.75",
        "gus/shy": "0.0",
    }


def test_ties_an_empty_track_and_results_by_epsilon(arena):
    arena.configure(epsilons=[4, 30], batch_size=4)
    arena.attack("one")
    arena.attack("two", "red - eps")
    arena.attack("weak", "red")
    arena.defense("plain")
    arena.run()
    score = arena.score()
    assert [(row["rank"], row["score"]) for row in score["attack"]] == [(1, 0.5), (1, 0.5), (3, 0)]
    assert score["attack"][0]["by_epsilon"] == {"4": 0, "30": 1}
    assert score["targeted_attack"] == score["teams"]["targeted_attack"] == []


def test_without_an_opponent_there_is_no_score(arena):
    arena.attack("solo/attack")
    arena.defense("solo/defense")
    arena.run()
    row = arena.rows()["solo/attack"]
    assert (row["rank"], row["score"]) == (None, None)
    assert "no complete defense of another team" in advarena("score", arena.root).stdout

    arena.configure(count_own_team=True)
    assert arena.run() == 0
    assert arena.rows()["solo/attack"]["score"] == 1
