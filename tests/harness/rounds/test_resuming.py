"""A run costs only the jobs that are missing."""

import os
import shutil
import signal
import sqlite3
import subprocess
import time
import uuid
from contextlib import closing

import numpy as np
import pytest

from tests.arenas import ADVARENA, advarena, processes_with, write_entry


def notices(arena):
    return advarena("score", arena.root).stderr


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_only_what_changed_is_run(arena):
    assert "no round has been run" in advarena("score", arena.root, code=1).stderr
    assert not (arena.root / ".arena").exists()
    attack = arena.attack("a1")
    arena.defense("d1")
    arena.defense("d2", "0")
    assert arena.run() == 1 + 2 * 2
    before = arena.score()
    (attack / "main.py").touch()
    assert notices(arena) == ""
    assert arena.run() == 0 and arena.score() == before

    arena.attack("a2", "red - eps")
    assert "missing for a2" in notices(arena) and arena.score() == before
    assert arena.run() == 1 + 2

    arena.defense("d2", "1")
    assert "stale: d2 changed" in notices(arena)
    assert arena.run() == 1 + 2

    shutil.rmtree(arena.submissions / "a2")
    assert "a2 left the drop folder" in notices(arena) and "a2" in arena.rows()
    assert arena.run() == 0 and notices(arena) == ""
    assert arena.rows().keys() == {"a1", "d1", "d2"} and arena.rows()["d1"]["opponents"] == 1

    arena.configure(seconds=21)
    assert "limits" in notices(arena)
    assert arena.run() == 5


def test_an_edit_that_keeps_size_and_time_is_noticed(arena):
    script = arena.defense("d", "1") / "main.py"
    arena.run()
    status = script.stat()
    script.write_text(script.read_text().replace("label = 1", "label = 2"))
    os.utime(script, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert arena.run() == 1


def test_a_changed_dataset_is_stale_and_a_moved_arena_is_not(arena, tmp_path):
    arena.defense("d")
    arena.run()
    shutil.copytree(arena.root, tmp_path / "moved")
    assert "Ran 0 jobs" in advarena("run", tmp_path / "moved").stderr

    table = arena.data / "labels.csv"
    table.write_text(table.read_text().replace("i0,0,1", "i0,2,1"))
    assert "dataset or its settings changed" in notices(arena)
    assert arena.rows()["d"]["clean_accuracy"] == 1
    arena.run()
    assert arena.rows()["d"]["clean_accuracy"] == 11 / 12


@pytest.mark.parametrize("interruption", [signal.SIGKILL, signal.SIGINT])
def test_an_interruption_loses_only_the_running_job(arena, interruption):
    marker = uuid.uuid4().hex
    arena.defense("plain")
    arena.attack("a")
    arena.attack("b", "red + 1", then=f"os.system('sleep 3; : {marker}')")
    with subprocess.Popen([ADVARENA, "run", arena.root, "--jobs", "1"], stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: processes_with(marker))
        os.kill(processes_with(marker)[0], signal.SIGSTOP)  # however slow the next command is, this job goes on
        assert "another run" in advarena("run", arena.root, code=1).stderr
        process.send_signal(interruption)
    assert process.returncode != 0
    wait_until(lambda: not processes_with(marker))

    assert arena.verdicts() == {"a": "ok", "b": None, "plain": "ok"}
    assert "missing for b" in notices(arena)
    assert arena.run() == 2  # the defense had met a before b began
    assert [(row["entry"], row["points"]) for row in arena.score()["attack"]] == [("a", 12), ("b", 0)]
    assert not (arena.root / ".arena" / "scratch").exists()


def test_a_newer_store_is_refused_untouched(arena):
    arena.run()
    path = arena.root / ".arena" / "store.sqlite"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    assert "format 99" in advarena("run", arena.root, code=1).stderr
    assert path.read_bytes() == before


def test_a_defense_takes_a_thousand_images_a_run(arena):
    pixels = np.random.default_rng(0).integers(256, size=(1050, 4, 4), dtype=np.uint8)
    np.savez(arena.root / "many.npz", images=pixels, labels=np.arange(1050) % 3)
    arena.configure(dataset="many.npz", batch_size=400)
    arena.script("copy", "attack", "cp $1/*.png $2")
    arena.script("zero", "defense", "ls $1 | sed 's/$/,0/' > $2; echo got $(wc -l < $2)")
    arena.run()
    log = arena.logs("zero")
    assert "got 1000" in log and "got 50" in log and "seconds 200 " in log and "seconds 20 " in log
    assert arena.rows()["copy"]["points"] == 700


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_jobs_run_side_by_side_on_their_own_cores(arena):
    for name in "ab":
        script = f"echo SEEN $(date +%s.%N; sleep 1.5; date +%s.%N; grep Cpus_allowed_list /proc/self/status) # {name}"
        write_entry(arena.submissions / name, "attack", script, "run.sh")
    arena.run("--jobs", "2")
    a, b = (arena.logs(name).partition("SEEN")[2].split() for name in "ab")
    assert float(a[0]) < float(b[1]) and float(b[0]) < float(a[1])
    assert a[3] != b[3] and a[3].isdigit()
