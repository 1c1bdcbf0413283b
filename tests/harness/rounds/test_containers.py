import os
import shutil
import signal
import subprocess

import pytest

from advarena.harness.arena.settings import Docker, Settings
from advarena.harness.entries.containers import choose_image
from advarena.harness.entries.metadata import Metadata
from advarena.harness.runtime.library import package_folder
from advarena.harness.sandbox import containers
from tests.arenas import ADVARENA, ATTACK, DEFENSE, advarena, processes_with, write_entry
from tests.engines import IMAGE, wait_for

pytestmark = pytest.mark.xdist_group("podman")

WHERE = "print('image' if os.path.exists('/only-in-the-image') and os.environ['FROM_IMAGE'] else 'host')"
LISTED = f'[docker]\nimages = ["{IMAGE}"]\naliases = {{"gcr.io/Dead:1.1" = "{IMAGE}"}}'


def test_listed_images_are_used_and_other_entries_run_under_bubblewrap(arena, engine):
    arena.configure(tables=LISTED)
    arena.entry("push", "attack", ATTACK.format(red="red + eps") + WHERE, container="gcr.io/Dead:1.1")
    arena.entry("boxed", "defense", DEFENSE.format(label="seen") + WHERE, container=IMAGE)
    arena.entry("other", "defense", DEFENSE.format(label="seen") + WHERE, container="not/listed")
    assert (arena.run(), arena.run()) == (5, 0)
    places = {name: arena.logs(name).split()[-1] for name in ("push", "boxed", "other")}
    assert places == {"push": "image", "boxed": "image", "other": "host"}
    assert arena.rows()["push"]["score"] == 1 and engine.image in arena.logs("push")
    status = arena.status()
    assert status["push"]["detail"] == f"runs in {IMAGE}" and "under bubblewrap" in status["other"]["detail"]
    assert {path.lstat().st_uid for path in arena.root.rglob("*")} == {os.geteuid()}


def test_a_host_without_bubblewrap_plays_the_kit_in_the_default_image(arena, engine):
    arena.configure(sandbox="docker", tables=f'[docker]\ndefault = "{IMAGE}"')
    shutil.copytree(package_folder("submissions") / "baselines" / "noise", arena.submissions / "noise")
    arena.defense("reader")
    arena.run(env=os.environ | {"PATH": ""})
    assert arena.verdicts() == {"noise": "ok", "reader": "ok"}


@pytest.mark.parametrize("fault", ["pull", "engine"])
def test_a_failed_pull_or_a_missing_engine_is_our_error(arena, engine, tmp_path, monkeypatch, refusing_port, fault):
    absent = f"127.0.0.1:{refusing_port}/absent:1"
    arena.configure(tables=f'[docker]\nimages = ["{absent}"]')
    arena.entry("boxed", "defense", DEFENSE.format(label="seen"), container=absent)
    arena.attack("push")
    if fault == "engine":
        monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/nothing")
    advarena("run", arena.root, code=1)
    assert arena.verdicts() == {"boxed": "harness_error", "push": "ok"}


def test_a_killed_run_leaves_no_container(arena, engine):
    arena.configure(tables=LISTED, seconds=100)
    script = "exec 9>/.pipes/gate; kill -STOP $PPID; sleep 91.25"
    write_entry(arena.submissions / "stuck", "attack", script, "run.sh", container=IMAGE)
    with subprocess.Popen([ADVARENA, "run", arena.root]) as process:
        wait_for(lambda: processes_with("91.25"), "the job did not start")
        process.kill()
    engine.wait_until_empty()
    assert not processes_with("91.25")


def test_an_engine_that_goes_away_in_mid_job_costs_nobody_anything(arena, engine):
    arena.configure(tables=LISTED)
    arena.defense("plain")
    write_entry(arena.submissions / "boxed", "attack", "sleep 2.625; cp $1/*.png $2", "run.sh", container=IMAGE)
    with subprocess.Popen([ADVARENA, "run", arena.root]) as process:
        wait_for(lambda: processes_with("2.625"), "the job did not start")
        (container,) = engine.client.containers.list()
        with engine.away():
            os.kill(container.attrs["State"]["Pid"], signal.SIGKILL)  # as a stopping daemon does
            assert process.wait() == 1
    assert arena.verdicts() == {"boxed": "harness_error", "plain": "ok"}
    arena.run()
    assert arena.verdicts() == {"boxed": "ok", "plain": "ok"} and arena.rows()["plain"]["score"] == 1


def test_a_job_that_ends_its_own_container_is_not_our_error(arena, engine):
    arena.configure(tables=LISTED)
    script = "import os, resource as r; r.prlimit(1, r.RLIMIT_NOFILE, (0, 0)); os.system('kill -CHLD 1; sleep 9')"
    arena.entry("wrecker", "attack", script, container=IMAGE)
    arena.run()
    assert "its sandbox was killed on each try" in arena.status()["wrecker"]["detail"]


def test_a_container_that_was_never_started_is_swept(engine, tmp_path):
    engine.client.containers.create(IMAGE, ["sh"], labels={containers.LABEL: str(tmp_path)}, network_mode="none")
    containers.Containers(tmp_path)
    assert not engine.client.api.containers(all=True)


@pytest.mark.parametrize(
    ("sandbox", "has_gpu", "image"), [("auto", False, "a"), ("auto", True, "b:gpu"), ("bubblewrap", True, None)]
)
def test_the_gpu_image_goes_with_a_gpu(sandbox, has_gpu, image):
    settings = Settings(sandbox=sandbox, docker=Docker(images=["a", "b:gpu"]))
    assert choose_image(Metadata("", (), "docker.io/library/a:latest", "b:gpu"), settings, has_gpu)[0] == image
