"""Whole rounds whose scores are worked out by hand."""

import csv
import shutil

import pytest

from advarena.harness import api
from tests.arenas import ToyArena, advarena

pytestmark = pytest.mark.xdist_group("known")


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    arena = ToyArena(tmp_path_factory.mktemp("known") / "arena")
    arena.attack("ann/all")  # fools the plain defense on all 12
    arena.attack("ann/none", "red + 1")
    arena.attack("bob/half", "red + (eps if index < 6 else 1)")
    arena.attack("cat/gappy", "None if index < 6 else red + eps")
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
    # Against (perfect, plain, zero, shy): all 0, 12, 9, 1; none 0, 0, 9, 1; half 0, 6, 9, 1; gappy 0, 6, 5, 0.
    # Fay's two defenses weigh as one. Ann's attacks borrow their 0 against her own.
    assert summary(played.score()["attack"]) == [
        (1, "ann/all", 22, 23 / 72, 0, True),
        (2, "bob/half", 16, 17 / 72, 0, True),
        (3, "ann/none", 10, 11 / 72, 0, True),
        (3, "cat/gappy", 11, 11 / 72, 0, True),
        (5, "dan/silent", 0, 0, 0, False),
    ]


def test_targeted_attacks(played):
    assert summary(played.score()["targeted_attack"]) == [(1, "eve/aim", 12, 12 / 72, 0, True)]


def test_defenses(played):
    # Against (all, none, half, gappy, aim): plain 0, 12, 6, 6, 0; zero 3 each; shy 11, but 12 where image 0 is missing.
    # Perfect has 12 each, but against Ann's attacks it borrows the 11 of its nearest rival.
    rows = played.score()["defense"]
    assert summary(rows) == [
        (1, "ann/perfect", 58, 47 / 48, 11 / 12, True),
        (2, "gus/shy", 56, 45 / 48, 11 / 12, True),
        (3, "fay/plain", 24, 18 / 48, 0, True),
        (4, "fay/zero", 15, 1 / 4, 1 / 4, True),
    ]
    assert [row["worst_per_image"] for row in rows] == pytest.approx([11 / 12, 11 / 12, 0, 1 / 4])


def test_the_2017_rules_and_a_panel_need_no_job(played, tmp_path):
    arena = ToyArena(tmp_path / "copy")
    shutil.copytree(played.root, arena.root, dirs_exist_ok=True)
    arena.configure(scoring=2017)
    assert arena.run() == 0
    # Shy, gappy and silent are no opponents, and Ann's own matchups count.
    assert {name: (row["points"], row["score"]) for name, row in arena.rows().items()} == {
        "ann/all": (21, 21 / 36),
        "bob/half": (15, 15 / 36),
        "cat/gappy": (11, 11 / 36),
        "ann/none": (9, 9 / 36),
        "dan/silent": (0, 0),
        "eve/aim": (12, 12 / 36),
        "ann/perfect": (48, 1),
        "gus/shy": (44, 44 / 48),
        "fay/plain": (18, 18 / 48),
        "fay/zero": (12, 12 / 48),
    }
    arena.configure(panel=["*/plain", "bob"])
    assert arena.run() == 0
    rows = arena.rows()
    assert {row["opponents"] for row in rows.values()} == {1}
    assert [rows[name]["score"] for name in ("ann/all", "ann/none", "fay/plain", "gus/shy")] == [1, 0, 1 / 2, 11 / 12]
    arena.configure(panel=["fay/plian"])
    assert "try fay/plain" in advarena("run", arena.root, code=1).stderr


def test_borrowed_results_are_marked_wherever_they_are_shown(played):
    row = played.rows()["ann/perfect"]
    assert (row["borrowed"], row["borrowed_from"]) == ({"ann/all": 11 / 12, "ann/none": 11 / 12}, {"gus/shy": 1})
    shown = advarena("score", played.root).stdout
    assert "*97.9%" in shown and "0.0% (*0.0%)" in shown and "*93.8%" not in shown and "93.8%" in shown
    files = played.results()
    assert f"defense,ann/perfect,ann/all,1.0,{11 / 12},gus/shy" in files["borrowed.csv"].splitlines()
    assert [row["borrowed"] for row in csv.DictReader(files["defense.csv"].splitlines())] == ["2", "0", "0", "0"]
    marked = {(row["attack"], row["defense"]) for row in api.matchups(played.root) if row["defense_borrowed"]}
    assert marked == {("ann/all", "ann/perfect"), ("ann/none", "ann/perfect")}
    assert {row["entry"] for row in api.scores(played.root) if row["borrowed"]} == {
        "ann/all",
        "ann/none",
        "ann/perfect",
    }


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

    assert [row["points"] for row in table("attack.csv")] == ["22", "16", "10", "11", "0"]
    assert table("attack_matchups.csv")[1] == {"entry": "bob/half", "ann/perfect": "0.0"} | {
        "fay/plain": "0.5",
        "fay/zero": "0.75",
        "gus/shy": str(1 / 12),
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
    assert "no defense has met another team" in advarena("score", arena.root).stdout

    arena.configure(count_own_team=True)
    assert arena.run() == 0
    assert arena.rows()["solo/attack"]["score"] == 1


def test_a_junk_or_picky_defense_costs_its_rivals_nothing(arena):
    aim = "40 * (target + 1) if index < {} else red"
    arena.attack("ann/aim", aim.format(8), "targeted_attack")
    arena.attack("bob/aim", aim.format(6), "targeted_attack")
    arena.attack("cat/short", "red + eps if index else None")
    arena.defense("baselines/plain")
    arena.defense("bob/junk", "-1")
    arena.defense("bob/picky", "seen if len(os.listdir(sys.argv[1])) == 12 else sys.exit(1)")
    arena.run()
    rows = arena.rows()
    assert rows["ann/aim"]["rank"] == 1 < rows["bob/aim"]["rank"] and rows["cat/short"]["score"] == 11 / 12


def test_copies_of_a_random_entry_score_alike_in_any_team(arena):
    for team, label in {"ann": "seen", "bob": "index % 4", "cat": "seen if index % 3 else 0"}.items():
        arena.attack(f"{team}/copy", "red + eps * (os.urandom(1)[0] % 2)")
        arena.defense(f"{team}/defense", label)
    arena.run()
    assert [row["rank"] for row in arena.score()["attack"]] == [1, 1, 1]


def test_every_entry_is_in_the_csv_files(arena):
    arena.configure(exclude=["dan"])
    arena.defense("ann/fine")
    (arena.attack("bob/garbled") / "metadata.json").write_text("{")
    (arena.attack("cat/scriptless") / "main.py").unlink()
    arena.attack("dan/excluded")
    arena.attack("eve/crashes", then="sys.exit('a-secret-line')")
    arena.run()
    text = arena.results()["entries.csv"]
    rows = {row["team"]: row for row in csv.DictReader(text.splitlines())}
    assert [(row["verdict"], row["score"]) for row in rows.values()] == [
        ("ok", "0.0"),
        ("invalid", ""),
        ("invalid", "0.0"),
        ("", ""),
        ("crashed", "1.0"),
    ]
    assert "not valid JSON" in rows["bob"]["note"] and "excluded" in rows["dan"]["note"] and "a-secret" not in text
