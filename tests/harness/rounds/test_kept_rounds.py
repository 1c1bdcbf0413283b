"""A finished round never changes, and nothing else is taken for one."""

import json
import os
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pytest

from advarena.harness import api
from tests.arenas import advarena

RANDOM_LOG = "print('a-random-log', os.urandom(8).hex())"


@pytest.fixture
def arena(arena):
    arena.attack("ann/push", "red + (eps if index < 9 else 0)", then=RANDOM_LOG)
    arena.attack("bob/push", "red + (eps if index < 3 else 0)")
    arena.defense("cat/reader", then=RANDOM_LOG)
    return arena


def everything(arena, name):
    which = ("--round", name)
    sheet = arena.root / "sheet.png"
    sheet.unlink(missing_ok=True)
    rows = arena.inspect(*which, "--sheet", sheet)
    shown = advarena("score", arena.root, *which)
    return shown.stdout, shown.stderr, rows, sheet.read_bytes(), arena.logs("ann/push", *which)


def test_a_named_round_outlives_whatever_happens_later(arena):
    started = datetime.now(UTC).replace(microsecond=0)
    arena.run("--name", "week 1")
    (listed,) = arena.rounds()
    assert started <= datetime.fromisoformat(listed["finished"]) <= datetime.now(UTC)
    assert (listed["number"], listed["name"], listed["leaders"]) == (1, "week 1", ["ann/push", "cat/reader"])
    before, files = everything(arena, "week 1"), arena.results()
    assert f"Round 1 (week 1), finished {listed['finished'][:10]}" in before[0]
    assert json.loads(files["record.json"])["round"]["finished"] == listed["finished"]

    (arena.submissions / "bob").rename(arena.submissions / "rob")
    arena.configure(epsilons=[5], scoring="2017", exclude=["cat"], rank_baselines=False)
    assert advarena("score", arena.root).stdout == before[0] and arena.results() == files

    arena.configure()
    assert arena.run("--rejudge", "*") == 5
    assert arena.logs("ann/push") != before[-1]
    arena.configure(epsilons=[5], images=6)
    shutil.rmtree(arena.submissions / "ann")
    arena.run()
    assert "and 1 of the rounds" in advarena("tidy", arena.root).stdout
    assert [row["number"] for row in arena.rounds()] == [1, 3] and arena.rounds()[0] == listed
    assert everything(arena, "week 1") == everything(arena, "1") == before
    assert [row["score"] for row in api.scores(arena.root, round="week 1")] == [0.75, 0.25, 0.5]

    files = arena.results()
    index = advarena("report", arena.root, "--round", "week 1").stdout.strip()
    assert "/results/rounds/week_1-" in index and files.items() <= arena.results().items()
    assert "stays until another" in advarena("tidy", arena.root, "--drop", "3", code=1).stderr
    advarena("tidy", arena.root, "--drop", "week 1")
    assert "no round 'week 1'; try 3" in advarena("score", arena.root, "--round", "week 1", code=1).stderr


def test_a_name_is_given_once_and_a_run_that_changes_nothing_adds_no_round(arena):
    arena.run()
    arena.run()
    for _ in range(2):
        assert arena.run("--name", "final") == 0
    arena.run()
    assert [row["name"] for row in api.rounds(arena.root)] == [None, "final"]
    log = arena.logs("ann/push")
    arena.attack("dan/late")
    for name, cause in {"final": "never changes", "7": "try round-7", " ": "one line", "a\nb": "one line"}.items():
        assert cause in advarena("run", arena.root, "--name", name, "--rejudge", "ann", code=1).stderr
    assert len(arena.rounds()) == 2 and arena.run() == 2 and arena.logs("ann/push") == log


def test_a_name_is_never_a_path(arena):
    arena.run("--name", "../../up")
    arena.run("--name", "later")
    assert "/results/rounds/______up-" in advarena("report", arena.root, "--round", "../../up").stdout


def test_an_unfinished_round_moves_nothing_public_and_is_provisional_wherever_it_is_shown(arena):
    arena.run()
    advarena("report", arena.root, "--team", "ann")
    files = {name: text for name, text in arena.results().items() if not name.startswith("report/")}
    arena.attack("bob/push")
    slow = arena.interrupted("--name", "second")

    for command in (["score"], ["status"], ["inspect"], ["logs", "ann/push"], ["score", "--json"]):
        assert "Round 2 (second) is provisional" in advarena(*command, cwd=arena.root).stderr
    assert "provisional" in advarena("score", arena.root).stdout and arena.score()["provisional"]
    assert "provisional" not in arena.score("--round", 1)
    assert (arena.rows()["zzz/slow"]["score"], arena.rows()["bob/push"]["rank"]) == (None, 1)
    with pytest.warns(match="provisional"):
        assert all(row["provisional"] for row in api.scores(arena.root))
    for options in ([], ["--team", "ann"]):
        assert "Round 2 has not finished" in advarena("report", arena.root, *options).stderr
    assert {name: text for name, text in arena.results().items() if not name.startswith("report/")} == files

    for options in ([], ["--team", "ann"]):
        advarena("report", arena.root, "--round", "second", *options)
    for site in ("report", "public", "teams/ann"):
        text = "".join(arena.results(f"rounds/2.unfinished/{site}").values())
        assert "(second) is provisional" in text and ('"score":' in text) == (site != "public")
    assert not list(arena.root.glob("results/rounds/*/*.csv"))

    advarena("tidy", arena.root)
    shutil.rmtree(slow)
    assert arena.run() == 0 and not arena.results("rounds")
    assert [(row["name"], row["provisional"]) for row in arena.rounds()] == [(None, False)] * 2  # other entries


def test_a_run_that_goes_on_keeps_the_name(arena):
    arena.configure(seconds=2)
    arena.interrupted("--name", "first")
    assert arena.run() == 1 and [row["name"] for row in arena.rounds()] == ["first"]


def test_a_fault_of_ours_publishes_no_table(arena):
    arena.entry("dan/hub", "defense", "", weights=["timm/resnet18.a1_in1k"])
    done = advarena("run", arena.root, code=1, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert "provisional" in done.stdout and "missing for dan/hub" in done.stderr
    advarena("score", arena.root)
    assert {name.partition("/")[0] for name in arena.results()} == {".lock", "public", "report"}
    assert '"score":' not in "".join(arena.results("public").values())
    arena.configure(exclude=["dan"])
    assert arena.run() == 0 and "attack.csv" in arena.results()


def test_a_run_brings_the_team_sites_along(arena):
    arena.attack("bob/push", then="sys.exit('an-old-crash')")
    arena.run()
    advarena("report", arena.root, "--team", "ann", "--team", "bob")
    assert "an-old-crash" in "".join(arena.results("teams/bob").values())
    arena.attack("bob/push")
    shutil.rmtree(arena.submissions / "ann")
    arena.run()
    ann, bob = ("".join(arena.results(f"teams/{team}").values()) for team in ("ann", "bob"))
    assert "Round 2, finished" in ann and "Round 2, finished" in bob
    assert "an-old-crash" not in bob and "no entry in this round" in ann and "a-random-log" not in ann


def test_twenty_rounds_cost_little_more_than_their_jobs(arena):
    pixels = np.random.default_rng(0).integers(256, size=(1000, 2, 2), dtype=np.uint8)
    np.savez(arena.root / "many.npz", images=pixels, labels=np.arange(1000) % 3)
    shutil.rmtree(arena.submissions)
    arena.configure(dataset="many.npz", batch_size=1000)
    arena.script("copy", "attack", "cp $1/*.png $2")

    def size_after(number):
        arena.script("zero", "defense", f"ls $1 | sed 's/$/,0/' > $2  # {number}")
        api.run(arena.root, name=f"week-{number}")
        return sum(path.stat().st_size for path in arena.root.glob(".arena/**/*") if path.is_file())

    first, *_, last = map(size_after, range(21))
    assert last - first < 20 * 1.25 * 12_000  # each has one new job, which stores 12 bytes for an image


def test_damage_to_one_result_spoils_no_other_round_and_is_never_filled_with_another(arena):
    arena.run("--name", "first")
    before = everything(arena, "first")
    arena.script("dan/broken", "attack", "echo the-last-words; exit 1")
    arena.run("--name", "second")
    path = arena.root / ".arena" / "store.sqlite"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE results SET verdict = 'ok' WHERE verdict = 'crashed'")
    assert "2 rounds and 5 results were saved" in advarena("run", arena.root).stderr
    assert everything(arena, "first") == before and "provisional" not in arena.score()
    said = advarena("score", arena.root, "--round", "second").stderr
    assert "lost results when the store was damaged" in said and "missing for dan/broken" in said
