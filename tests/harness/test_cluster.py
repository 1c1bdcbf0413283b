"""A real scheduler and two worker processes, on loopback."""

import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from distributed import Client, Security

from advarena.harness.cluster.client import check_transport
from advarena.harness.common.errors import ArenaError
from tests.arenas import ADVARENA, ToyArena, advarena, processes_with
from tests.engines import wait_for

DASK = Path(sys.executable).with_name("dask")


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Under TLS, set up as the manual says."""
    keys = Security.temporary()
    (tmp_path / "cert.pem").write_text(keys.tls_ca_file)
    (tmp_path / "key.pem").write_text(keys.tls_client_key)
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION", "True")
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TLS__CA_FILE", str(tmp_path / "cert.pem"))
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        for part in ("cert", "key"):
            monkeypatch.setenv(f"DASK_DISTRIBUTED__COMM__TLS__{role}__{part.upper()}", str(tmp_path / f"{part}.pem"))
    with ExitStack() as stack:

        def start(*arguments):
            quiet = ["--host", "127.0.0.1", "--protocol", "tls", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = stack.enter_context(subprocess.Popen([DASK, *arguments, *quiet], cwd=tmp_path))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        wait_for(
            lambda: (tmp_path / "scheduler.json").exists() and (tmp_path / "scheduler.json").read_text(), "no start"
        )
        address = json.loads((tmp_path / "scheduler.json").read_text())["address"]
        options = ["--no-nanny", "--nthreads", "1", "--resources", "cores=1 memory=2e9", "--local-directory"]
        workers = [start("worker", address, *options, f"worker{number}") for number in range(2)]
        with Client(address, security=keys) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, workers


def test_the_tables_equal_a_local_runs_even_when_a_worker_is_killed(cluster, tmp_path):
    (address, workers), local = cluster, ToyArena(tmp_path / "local")
    local.configure(epsilons=[10, 30])
    local.attack("push")
    local.attack("aim", kind="targeted_attack")
    local.script("slow", "attack", "sleep 2.125; cp $1/*.png $2")
    local.script("broken", "attack", "echo oops; exit 3")
    local.defense("reader")
    (local.defense("zero", label="0", then="assert os.path.getsize('big') == 2**26") / "big").write_bytes(bytes(2**26))
    remote = ToyArena(tmp_path / "remote")
    shutil.copytree(local.root, remote.root, dirs_exist_ok=True)
    local.run()

    def owner(pid):
        parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
        return next((worker for worker in workers if worker.pid == parent), None) or owner(parent)

    with subprocess.Popen([ADVARENA, "run", remote.root, "--scheduler", address]) as run:
        wait_for(lambda: processes_with("2.125"), "the slow job did not start", 120)
        owner(processes_with("2.125")[0]).kill()
        assert run.wait(300) == 0
    assert remote.score() == local.score() and remote.verdicts() == local.verdicts() and "oops" in remote.logs("broken")
    assert remote.inspect() == local.inspect() and remote.run() == 0

    sent = b"".join(path.read_bytes() for path in tmp_path.glob("worker*/**/advarena/files/*/*"))
    assert b"sleep 2.125" in sent and b"TrueLabel" not in sent and b'"labels"' not in sent
    remote.script("long", "attack", "sleep 19.875")
    with subprocess.Popen([ADVARENA, "run", remote.root, "--scheduler", address]) as run:
        wait_for(lambda: processes_with("19.875"), "the long job did not start", 120)
        run.terminate()
    wait_for(lambda: not processes_with("19.875"), "a job that nobody waits for went on", 12)

    remote.configure(memory="3G")
    assert "no worker offers" in advarena("run", remote.root, "--scheduler", address, code=1).stderr


def test_only_loopback_may_go_without_tls():
    for address in ("tls://node:8786", "tcp://127.0.0.1:8786", "localhost:8786", "tcp://[::1]:8786"):
        check_transport(address)
    for address in ("tcp://node:8786", "192.0.2.1:8786", "tcp://127.0.0.1.example:8786", "ws://node"):
        with pytest.raises(ArenaError, match="must use TLS"):
            check_transport(address)
