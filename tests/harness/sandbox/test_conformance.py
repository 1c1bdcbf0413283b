"""What every back end promises. Add a back end to BACK_ENDS and it is held to all of it.

Jobs aim only at a loopback listener and marker files that the test made, and every flood ends by itself.
"""

import fcntl
import os
import re
import socket
import sys
import textwrap
import threading
import uuid
from contextlib import closing
from pathlib import Path

import pytest

from advarena.harness.arena.settings import Limits
from advarena.harness.common.errors import HarnessError
from advarena.harness.sandbox import Cancelled, Job, Slot, bubblewrap, cgroups
from advarena.harness.sandbox.bubblewrap import Bubblewrap
from advarena.harness.sandbox.containers import Containers
from advarena.harness.sandbox.gpus import Gpu
from tests.arenas import processes_with

BACK_ENDS = [
    "bubblewrap",
    "bubblewrap-without-cgroups",
    "warm",
    "warm-without-cgroups",
    pytest.param("podman", marks=pytest.mark.xdist_group("podman")),
]
MB = 2**20
CORE = max(os.sched_getaffinity(0))


@pytest.fixture(params=BACK_ENDS)
def run(request, tmp_path, monkeypatch):
    monkeypatch.setattr(bubblewrap, "LEAST_WARM_MEMORY", 0)
    for name in ("code", "inputs"):
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(0o755)
        (tmp_path / name / "given.txt").write_text("given")
        (tmp_path / name / "given.txt").chmod(0o666)

    has_cgroups = "without" not in request.param
    image = request.getfixturevalue("engine").image if request.param == "podman" else None

    def run(shell=None, *, python=None, command=None, secrets=(), cancel=None, mounts=None, card=None, **limits):
        is_warm = request.param.startswith("warm") and not command
        if is_warm:
            (tmp_path / "script").mkdir(mode=0o755, exist_ok=True)
            script = textwrap.dedent(python or f"import os; os.execvp('bash', ['bash', '-c', {shell!r}])")
            (tmp_path / "script" / "main.py").write_text(script)
            command, mounts = [sys.executable, "/script/main.py"], {"/script": tmp_path / "script"} | (mounts or {})
        elif python:
            command = ["python3" if image else sys.executable, "-uc", textwrap.dedent(python)]
        job = Job(
            command=command or ["bash", "-c", shell],
            code=tmp_path / "code",
            mounts={"/inputs": tmp_path / "inputs"} | (mounts or {}),
            environment={"PATH": "/usr/bin:/bin", "GIVEN": "yes"},
            output_folder="/out",
            outputs=["a", "b", "c", "d"],
            max_output_bytes=MB,
            limits=Limits(**{"seconds": 30, "memory": 512 * MB} | limits),
            slot=Slot((CORE,), card),
            image=image,
            preload=("csv",) if is_warm else (),
        )
        sandbox = Containers(tmp_path) if image else Bubblewrap(secrets, tmp_path, use_cgroups=has_cgroups)
        with closing(sandbox):
            outcome = sandbox.run(job, cancel or threading.Event())
        assert ("start" in outcome.limits) == is_warm
        return outcome

    return run


def test_a_job_runs_in_its_code_and_its_outputs_come_back(run):
    outcome = run("pwd; echo oops > /dev/stderr; cat given.txt /inputs/given.txt > /out/a; touch /out/extra; exit 3")
    assert (outcome.ending, outcome.exit_code, outcome.log) == ("exited", 3, b"/code\noops\n")
    assert (outcome.files, outcome.strays) == ({"a": b"givengiven"}, ["extra"])
    assert outcome.limits.keys() >= {"seconds", "memory", "cpus", "processes", "disk", "log"}


def test_the_environment_is_only_what_was_given(run, monkeypatch):
    monkeypatch.setenv("ORGANISER_TOKEN", "hunter2")
    log = run("env; cat /proc/*/environ; read line || echo no-input").log
    assert b"GIVEN=yes" in log and b"no-input" in log and b"hunter2" not in log


def test_a_missing_interpreter_is_not_a_crash(run):
    assert run(command=["/no/such/interpreter"]).ending == "not_started"
    assert run("no-such-command").ending == "exited"


def test_a_sandbox_that_cannot_be_built_is_our_fault(run, tmp_path):
    with pytest.raises(HarnessError, match="did not start"):
        run("true", mounts={"/gone": tmp_path / "gone"})


def test_no_network(run):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        outcome = run(python=f"import socket; socket.create_connection(('127.0.0.1', {port}), 2)")
        assert b"ConnectionRefusedError" in outcome.log
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
        socket.create_connection(("127.0.0.1", port), 2).close()  # it was there to be reached


def test_no_virtual_machine_sockets(run):
    assert b"PermissionError" in run(python="import socket; socket.socket(socket.AF_VSOCK)").log


def test_no_capabilities_and_no_way_back_to_them(run):
    log = run("grep -E '^(Cap|NoNewPrivs)' /proc/self/status; id -u; unshare --user true || echo refused").log.decode()
    fields = dict(line.split(":\t") for line in log.splitlines() if ":\t" in line)
    assert fields.pop("NoNewPrivs") == "1"
    assert len(fields) == 5 and {int(value, 16) for value in fields.values()} == {0}
    assert "0" not in log.splitlines() and "refused" in log


def test_inputs_and_the_system_are_read_only(run, tmp_path):
    attempts = [
        "echo x > /inputs/given.txt",
        "touch /inputs/new",
        "rm /inputs/given.txt",
        "touch /new",
        "touch /dev/new",
    ]
    outcome = run("; ".join(f"({attempt}) && echo WROTE" for attempt in attempts) + "; test -w /usr/lib && echo WROTE")
    assert len(re.findall(b"Read-only|Permission denied", outcome.log)) == len(attempts) and b"WROTE" not in outcome.log
    assert [path.read_text() for path in (tmp_path / "inputs").iterdir()] == ["given"]


def test_nothing_is_left_for_the_next_job(run, tmp_path):
    places = "/code/left /tmp/left /dev/shm/left /out/left /var/tmp/left"
    assert run(f"touch {places} && echo changed > given.txt").exit_code == 0
    assert run(f"ls {places} 2>/dev/null; cat given.txt").log == b"given"
    assert [path.read_text() for path in (tmp_path / "code").iterdir()] == ["given"]


def test_other_files_and_processes_are_out_of_sight(run, tmp_path):
    (tmp_path / "marker").write_text("secret")
    outcome = run(f"cat {tmp_path}/marker /inputs/../marker; echo /proc/[0-9]*")
    assert b"secret" not in outcome.log
    assert len(outcome.log.splitlines()[-1].split()) <= 3 and f"/proc/{os.getpid()}".encode() not in outcome.log


@pytest.mark.parametrize("run", ["bubblewrap"], indirect=True)  # a container is shown none of the host's folders
def test_secrets_inside_a_visible_folder_are_masked(run):
    folder, file = Path(pytest.__file__).parent, Path(textwrap.__file__)
    look = f"ls {folder} | wc -l; cat {file} 2>/dev/null | wc -c"
    assert b"0" not in run(look).log.split()
    assert run(look, secrets=[folder, file]).log.split() == [b"0", b"0"]


@pytest.mark.parametrize("stall", ["while :; do :; done", "sleep 20", "kill -STOP $$", "trap '' TERM; sleep 20"])
def test_a_time_out_keeps_the_log_and_the_finished_work(run, stall):
    outcome = run(f"echo started; echo done > /out/a; {stall}", seconds=0.7)
    assert (outcome.ending, outcome.log, outcome.files) == ("timeout", b"started\n", {"a": b"done\n"})
    assert outcome.seconds >= 0.7


def test_a_quick_death_by_signal_is_neither_time_nor_memory(run):
    outcome = run("kill -KILL $$")
    assert (outcome.ending, outcome.exit_code) == ("exited", 137)


@pytest.mark.parametrize(("parent", "ending"), [("exit", "exited"), ("sleep 20", "timeout")])
def test_no_process_outlives_the_job(run, parent, ending):
    marker = uuid.uuid4().hex
    child = f"setsid bash -c 'touch /out/a; sleep 20; : {marker}' >/dev/null 2>&1 &"
    outcome = run(f"{child} until test -e /out/a; do sleep 0.01; done; {parent}", seconds=1.5)
    assert (outcome.ending, list(outcome.files)) == (ending, ["a"])
    assert not processes_with(marker)


def test_cancelling_ends_the_job(run):
    marker, cancel = uuid.uuid4().hex, threading.Event()
    threading.Timer(0.5, cancel.set).start()
    with pytest.raises(Cancelled):
        run(f"sleep 20; : {marker}", cancel=cancel)
    assert not processes_with(marker)


@pytest.mark.parametrize(
    "hog",
    [
        "block = b'x' * (300 * 2**20)",
        "import mmap; block = mmap.mmap(-1, 300 * 2**20); [block.write(bytes(2**20)) for _ in range(300)]",
        "os.fork(); os.fork(); block = b'x' * (70 * 2**20)",
        "[open(name, 'wb').writelines([bytes(2**20)] * 100) for name in ('/dev/shm/hog', '/tmp/hog')]",
    ],
)
def test_memory_is_limited_over_all_processes_and_files(run, hog):
    outcome = run(python=f"import os, time; open('/out/a', 'w').close(); {hog}; time.sleep(10)", memory=128 * MB)
    assert (outcome.ending, list(outcome.files)) == ("out_of_memory", ["a"])


def test_reserved_and_shared_memory_is_not_held_against_a_job(run):
    script = """
        import mmap, os, time
        reserved, shared = mmap.mmap(-1, 2**30, mmap.MAP_PRIVATE), b"x" * (60 * 2**20)
        os.fork(); os.fork()
        time.sleep(0.5)
    """
    outcome = run(python=script, memory=160 * MB)
    assert (outcome.ending, outcome.exit_code) == ("exited", 0)


def test_processes_are_limited(run):
    script = """
        import os, time
        for started in range(100):
            try:
                if not os.fork():
                    time.sleep(10)
                    os._exit(0)
            except BlockingIOError:
                break
        print(started)
    """
    assert 20 <= int(run(python=script, processes=32).log) < 32


@pytest.mark.parametrize(
    "fill",
    [
        "head -c 100M /dev/zero > /out/big",
        "for place in /code /tmp /out; do head -c 15M /dev/zero > $place/big; done",
        "cd /tmp; seq 40000 | xargs touch",
    ],
)
def test_disk_is_limited(run, fill):
    assert run(f"{fill}; sleep 10", disk=32 * MB).ending == "out_of_disk"


def test_a_long_log_keeps_its_start_and_end(run):
    outcome = run("echo first; head -c 20M /dev/zero; echo last", log=2048)
    assert outcome.log.startswith(b"first\n") and outcome.log.endswith(b"last\n")
    assert len(outcome.log) < 2100 and outcome.exit_code == 0


def test_a_job_keeps_to_its_cores(run):
    script = "import os; os.sched_setaffinity(0, range(os.cpu_count())); print(*os.sched_getaffinity(0))"
    assert run(python=script).log.split() == [str(CORE).encode()]


def test_only_small_regular_files_are_read(run, tmp_path):
    (tmp_path / "marker").write_text("secret")
    outcome = run(f"cd /out; ln -s {tmp_path}/marker a; mkfifo b; mkdir c; truncate -s 1T d; chmod 000 .")
    assert outcome.files == {} and outcome.refused.keys() == set("abcd")


NAMELESS_FILE = """
    import ctypes, time
    descriptor = ctypes.CDLL(None).memfd_create(b"hog", 0)
    assert descriptor >= 0, "refused"
    file = open(descriptor, "wb")
    file.writelines([bytes(2**20)] * 300)
    time.sleep(10)
"""


def test_memory_that_is_in_no_process_is_counted_or_refused(run):
    outcome = run(python=NAMELESS_FILE, memory=128 * MB)
    assert outcome.ending == "out_of_memory" or outcome.log.endswith(b"AssertionError: refused\n")


@pytest.mark.parametrize("run", ["bubblewrap-without-cgroups", "warm-without-cgroups"], indirect=True)
def test_such_memory_is_counted_where_cuda_needs_it(run):
    assert run(python=NAMELESS_FILE, memory=128 * MB, card=Gpu("none", driver="/none")).ending == "out_of_memory"


def test_orphans_do_not_use_up_the_processes(run):
    outcome = run("for i in $(seq 60); do (sleep 0 &); sleep 0.005; done; echo done", processes=32)
    assert (outcome.exit_code, outcome.log) == (0, b"done\n")


def test_locks_on_shared_files_neither_show_nor_hold(run, tmp_path):
    script = """
        import ctypes, fcntl, sqlite3
        file = open("/inputs/given.txt")
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        libc = ctypes.CDLL(None)
        print(libc.fcntl(file.fileno(), fcntl.F_SETLEASE, fcntl.F_RDLCK), end=" ")
        print(libc.inotify_add_watch(libc.inotify_init(), b"/inputs", 0xFFF), end=" ")
        print(sqlite3.connect("/tmp/db").executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (a)").fetchall())
    """
    with (tmp_path / "inputs" / "given.txt").open("r+") as neighbour:
        fcntl.flock(neighbour, fcntl.LOCK_EX)
        fcntl.lockf(neighbour, fcntl.LOCK_EX)
        assert run(python=script).log == b"-1 -1 []\n"


def test_a_file_for_the_organisers_group_stays_closed(run, tmp_path):
    if os.geteuid():
        pytest.skip("an ordinary organiser's jobs keep that account's rights to what is mounted")
    (tmp_path / "inputs" / "given.txt").chmod(0o640)
    assert b"Permission denied" in run("cat /inputs/given.txt").log


@pytest.mark.parametrize("run", ["bubblewrap", "warm"], indirect=True)
def test_a_machine_that_runs_out_of_memory_is_not_the_jobs_fault(run, monkeypatch):
    parent = cgroups.usable_parent()
    if parent is None or parent.unified:
        pytest.skip("needs a cgroup v1 group to stand in for a small machine")
    with cgroups.limited_cgroup(parent, Limits(memory=96 * MB)) as small_machine:
        monkeypatch.setattr(cgroups, "usable_parent", lambda: small_machine)
        with pytest.raises(HarnessError, match="machine ran out of memory"):
            run(python="block = b'x' * (200 * 2**20)")
