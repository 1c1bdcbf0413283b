import json
import queue
import signal
import subprocess
import threading
import time

import pytest

from advarena.harness.rounds import watching
from tests.arenas import ADVARENA, advarena


def test_rejudging_runs_one_entrys_jobs_again(arena):
    arena.attack("push")
    arena.defense("a/reader", then="print(os.urandom(8).hex())")
    arena.defense("b/reader")
    arena.run()
    log = arena.logs("a/reader")
    assert arena.run("--rejudge", "a/reader") == 2 and arena.logs("a/reader") != log
    assert "try a/reader" in advarena("run", arena.root, "--rejudge", "a/raeder", code=1).stderr
    assert arena.run() == 0


def test_an_exclusion_counts_from_the_next_round_and_costs_nothing_to_undo(arena):
    arena.attack("a/push")
    arena.attack("b/noop", red="red")
    arena.defense("reader")
    arena.run()
    before = arena.score()
    arena.configure(exclude=["a"])
    assert arena.score() == before and "exclude went from [] to ['a']" in advarena("score", arena.root).stderr
    assert arena.run() == 0 and arena.status()["a/push"]["detail"] == "excluded in arena.toml"
    assert arena.rows()["reader"]["score"] == 1 and "a/push" not in arena.rows()
    arena.configure(exclude=["a/psuh"])
    assert "try a/push" in advarena("run", arena.root, code=1).stderr
    arena.configure()
    assert "missing for a/push" in advarena("score", arena.root).stderr
    assert arena.run() == 0 and arena.score() == before


def test_a_cap_holds_for_each_track_and_an_invalid_entry_takes_no_place(arena):
    arena.configure(entries_per_team=1)
    (arena.attack("a/0") / "main.py").unlink()
    arena.attack("a/1")
    arena.attack("a/2", red="red - eps")
    arena.defense("a/3")
    assert arena.run() == 3
    assert arena.verdicts() == {"a/0": "invalid", "a/1": "ok", "a/2": None, "a/3": "ok"}
    assert "a team may have 1" in arena.status()["a/2"]["detail"] and "a/2" not in arena.rows()


def test_unranked_baselines_keep_their_score_and_stay_opponents(arena):
    arena.configure(rank_baselines=False)
    arena.attack("baselines/push")
    arena.attack("noop", red="red")
    arena.defense("reader")
    arena.run()
    ranks = {name: (row["rank"], row["score"]) for name, row in arena.rows().items()}
    assert ranks == {"baselines/push": (None, 1), "noop": (1, 0), "reader": (1, 0.5)}


def test_a_dry_run_foretells_the_jobs_and_changes_nothing(arena):
    arena.configure(epsilons=[10, 30])
    arena.attack("push")
    arena.defense("reader")
    assert "At most 4 jobs, 1 at a time, in at most 0:01:20" in advarena("run", arena.root, "--dry-run", "-j", 1).stdout
    assert set(arena.verdicts().values()) == {None} and arena.run() == 4
    assert "At most 2 jobs" in advarena("run", arena.root, "--dry-run", "--rejudge", "reader").stdout
    assert arena.run() == 0


def test_an_entry_is_left_alone_until_it_has_stopped_growing(arena, monkeypatch):
    clock = [0.0]

    def sleep(seconds):
        clock[0] += 1
        if clock[0] < 10:
            (slow / f"part{clock[0]}").touch()
        if clock[0] == 40:
            raise TimeoutError

    arena.attack("whole")
    slow = arena.attack("slow", red="red")
    monkeypatch.setattr(watching, "time", type("Clock", (), {"monotonic": lambda: clock[0], "sleep": sleep}))
    seen = []
    with pytest.raises(TimeoutError):
        seen.extend((clock[0], names) for names in watching.arrivals(arena.root, lambda: False))
    assert seen == [(3, {"whole"}), (12, {"whole", "slow"})]


def test_watching_plays_a_new_entry_and_refreshes_the_tables(arena):
    def wait():
        deadline = time.monotonic() + 120
        while "Waiting for entries" not in lines.get(timeout=max(0, deadline - time.monotonic())):
            pass
        return json.loads((arena.root / "results" / "scores.json").read_text())["defense"][0]["score"]

    arena.defense("reader")
    lines = queue.Queue()
    with subprocess.Popen([ADVARENA, "run", arena.root, "--watch"], stderr=subprocess.PIPE, text=True) as process:
        threading.Thread(target=lambda: [*map(lines.put, process.stderr)], daemon=True).start()
        try:
            assert wait() is None
            arena.attack("noop", red="red")
            assert wait() == 1
        finally:
            process.send_signal(signal.SIGTERM)


def test_tidying_frees_what_only_an_old_version_used(arena):
    (arena.attack("push", then="print('old')") / "weights").write_bytes(bytes(2**20))
    arena.defense("reader")
    arena.run()
    assert "Freed 0 results and 0 files" in advarena("tidy", arena.root).stdout
    (arena.attack("push", red="red - eps") / "weights").unlink()
    arena.run()
    before = arena.inspect()
    # The attack's job and the defense's on it; the script, the weights, the log and the images.
    assert "Freed 2 results and 4 files (1.0" in advarena("tidy", arena.root).stdout
    assert arena.run() == 0 and arena.inspect() == before
