"""Whatever the machine does, the next run ends with the tables of an undisturbed one."""

import os
import shutil
import signal
import subprocess
import sys
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest

from advarena.harness import api
from tests.arenas import ADVARENA, ToyArena, advarena, processes_with
from tests.engines import wait_for

ROOT = Path(__file__).parents[3]


def mishaps(name, folder, count):
    """On a small disk of its own, which is in memory."""
    disk = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--size", str(2**26), "--tmpfs", folder]
    disk += ["--cap-add", "ALL"] if os.geteuid() == 0 else []
    command = [*disk, sys.executable, "-m", "tests.harness.rounds.mishaps", name, folder, str(count)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr


@contextmanager
def during_a_job(arena, name="waits", seconds=1.5, **options):
    """Yields the run, while the first job of an attack that copies its inputs is waiting."""
    marker = uuid.uuid4().hex
    arena.script(name, "attack", f"sh -c 'sleep {seconds}; : {marker}'; cp $1/*.png $2")
    with subprocess.Popen([ADVARENA, "run", arena.root, "--jobs", "1"], stderr=subprocess.PIPE, **options) as process:
        wait_for(lambda: processes_with(marker), "the job did not start")
        yield process
        process.said = process.communicate()[1].decode()
    assert "Traceback" not in process.said
    wait_for(lambda: not processes_with(marker), "the job stayed behind")


def test_kill_9_at_a_hundred_moments(tmp_path):
    mishaps("kills", tmp_path, 100)


def test_a_full_disk(tmp_path):
    mishaps("full_disk", tmp_path, 16)


def test_a_damaged_or_deleted_store_file(tmp_path):
    mishaps("damage", tmp_path, 40)


def test_a_repair_keeps_the_sound_results_and_the_old_database(arena):
    arena.defense("plain")
    arena.script("broken", "attack", "echo the-last-words; exit 1")
    arena.run()
    path = arena.root / ".arena" / "store.sqlite"
    path.write_bytes(damaged := path.read_bytes().replace(b"the-last-words", b"the-lost-words"))
    assert "`advarena run` repairs it" in advarena("score", arena.root, code=1).stderr
    said = advarena("run", arena.root).stderr
    assert "1 results were saved" in said and "Ran 1 jobs and reused 1" in said
    assert [old.read_bytes() for old in path.parent.glob("damaged-*")] == [damaged]


def test_a_lost_log_runs_nothing_again(arena):
    arena.defense("plain", then="print('the-log')")
    arena.run()
    (log,) = (path for path in arena.root.glob(".arena/files/*/*") if path.read_bytes() == b"the-log\n")
    log.unlink()
    assert arena.run() == 0 and "log is damaged or gone" in arena.logs("plain")


@pytest.mark.parametrize("place", ["scratch/*/*.png", "scratch/*/code/*", "files/*/*"])
def test_files_that_go_in_mid_round_cost_no_entry_anything(arena, place):
    arena.configure(epsilons=[10, 30])
    arena.defense("zebra")
    with during_a_job(arena, seconds=0.7) as process:
        for path in (arena.root / ".arena").glob(place):
            path.unlink()
    assert process.returncode == 0 and "Checking every stored file" in process.said
    assert arena.verdicts() == {"waits": "ok", "zebra": "ok"} and arena.rows()["zebra"]["score"] == 1


def test_an_entry_that_is_edited_in_mid_round_plays_whole_as_it_was(arena):
    arena.configure(epsilons=[10, 30])
    arena.defense("plain")
    with during_a_job(arena, seconds=0.7):
        arena.script("waits", "attack", "exit 1")
    assert arena.verdicts()["waits"] == "ok" and "stale: waits changed" in advarena("score", arena.root).stderr
    assert arena.run() == 2 and arena.verdicts()["waits"] == "crashed"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_to_the_whole_group_clears_up_and_blames_nobody(arena, number):
    with during_a_job(arena, seconds=20, start_new_session=True) as process:
        os.killpg(process.pid, number)
    assert process.returncode == 128 + number
    assert arena.verdicts() == {"waits": None} and not (arena.root / ".arena" / "scratch").exists()


def test_a_job_is_not_timed_out_while_the_harness_is_suspended(arena):
    arena.configure(seconds=2)
    marker = uuid.uuid4().hex  # with nobody reading its log, it comes to a halt too
    arena.script("talks", "attack", f"sh -c 'sleep 0.7; : {marker}'; head -c 1M /dev/zero; cp $1/*.png $2")
    with subprocess.Popen([ADVARENA, "run", arena.root]) as process:
        wait_for(lambda: processes_with(marker), "the job did not start")
        process.send_signal(signal.SIGSTOP)
        time.sleep(2.5)
        process.send_signal(signal.SIGCONT)
    assert arena.verdicts() == {"talks": "ok"}


def test_a_killed_check_leaves_nothing_for_long(arena, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    marker, options = uuid.uuid4().hex, {"env": os.environ | {"TMPDIR": str(temporary)}, "cwd": arena.root}
    slow = arena.script("slow", "attack", f"sh -c 'sleep 20; : {marker}'")
    with subprocess.Popen([ADVARENA, "check", slow], **options) as process:
        wait_for(lambda: processes_with(marker), "the job did not start")
        process.kill()
    assert list(temporary.iterdir())
    advarena("check", arena.attack("quick"), **options)
    assert not list(temporary.iterdir())


def test_scores_depend_on_neither_the_order_of_arrival_nor_the_job_count(tmp_path):
    entries = [
        lambda arena: arena.attack("a/push", "red + 25 * (index % 2)"),
        lambda arena: arena.attack("b/aim", "red + eps if index % 3 else None", kind="targeted_attack"),
        lambda arena: arena.defense("a/plain"),
        lambda arena: arena.defense("c/odd", "seen if index % 4 else 0"),
        lambda arena: arena.defense("d/sure", "index % 4"),
    ]
    together = ToyArena(tmp_path / "together")
    for entry in entries:
        entry(together)
    expected = api.run(together.root, jobs=2), api.images(together.root)
    assert len({row["score"] for row in expected[0]}) > 2
    for order in ([4, 3, 2, 1, 0], [1, 2, 4, 0, 3]):
        arena = ToyArena(tmp_path / "in-turn")
        for index in order:
            entries[index](arena)
            scores = api.run(arena.root, jobs=1)
        assert (scores, api.images(arena.root)) == expected
        shutil.rmtree(arena.root)
