"""Starting a Python job from a launcher that has its libraries imported already, in a sandbox like any other."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from . import host, kernel
from .job import Job, Slot
from .supervision import (
    SET_UP_SECONDS,
    Launched,
    closing_descriptor,
    job_user,
    put_on_slot,
    read_until,
    system_calls,
    wait_readable,
)

MOST_FAILURES = 3


class CannotWarm(Exception):
    """Raised before any of the entry's code has run, so the job can still start cold."""


class Launcher:
    """For one slot, since libraries size their thread pools by the cores that they find."""

    def __init__(self, slot: Slot, preload: tuple[str, ...], environment: dict[str, str], scratch: Path) -> None:
        """Returns while it is still importing."""
        self.slot, self.is_ready = slot, False
        self.resources, self.until_ready = ExitStack(), ExitStack()
        self.resources.enter_context(self.until_ready)
        with self._or_close():
            self._start(preload, environment, scratch)

    def wait_until_ready(self) -> None:
        if not self.is_ready:
            with self._or_close(), self.until_ready:
                self.modules, self.import_seconds, self.can_fork = json.loads(self.channel.recv(2**20))
                held = re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
                self.memory, self.is_ready = 1024 * int(held[0]), True

    @contextmanager
    def _or_close(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, IndexError) as error:
            self.close()
            raise CannotWarm from error

    def close(self) -> None:
        self.resources.close()

    def is_sound(self) -> bool:
        """A job of the same user could leave a mark for the next in the metadata of the program file."""
        return self.process.poll() is None and os.fstat(self.program).st_ctime_ns == self.made_at

    def take_over(self, stack: ExitStack, sandbox: Launched, job: Job) -> Launched:
        """The sandbox's own command never gets its word to go, and only holds the place open."""
        status, status_out = os.pipe()
        closing_descriptor(stack, status)
        until_sent = stack.enter_context(ExitStack())
        files = [Path(f"/proc/self/fd/{sandbox.output}")]
        if cgroup := sandbox.cgroup:  # a lone thread that moves itself spares the kernel a wait of some 30 ms
            files += [folder / ("cgroup.procs" if cgroup.unified else "tasks") for folder in cgroup.folders]
        passed = [closing_descriptor(until_sent, status_out)]
        passed += [closing_descriptor(until_sent, os.open(file, os.O_WRONLY)) for file in files]
        request: dict[str, object] = {"init": sandbox.init, "user": job_user(job), "cores": job.slot.cores}
        request |= {"command": job.command, "environment": job.environment}
        request["filter"] = system_calls(job, cgroup).hex()
        request["processes"] = None if cgroup else job.limits.processes

        def go() -> None:
            try:
                with until_sent:
                    socket.send_fds(self.channel, [json.dumps(request).encode()], passed)
            except OSError as error:
                raise CannotWarm from error
            if not wait_readable([status], SET_UP_SECONDS) or os.read(status, 8) != b"started\n":
                raise CannotWarm

        def exit_code() -> int | None:
            said = read_until(status, b"\n")
            return int(said) if said and sandbox.exit_code() is not None else None

        limits = sandbox.limits | {"start": "warm"}
        return replace(sandbox, ended=[status, *sandbox.ended], go=go, exit_code=exit_code, limits=limits)

    def _start(self, preload: tuple[str, ...], environment: dict[str, str], scratch: Path) -> None:
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.resources.enter_context(self.channel)
        # A job can reach its program file through /proc, past the read-only mounts. So that is a sealed copy of the
        # dynamic loader, and not Python itself.
        loader = re.findall(r"/\S*/ld-[^/\s]*\.so[.\d]*$", Path("/proc/self/maps").read_text(), re.MULTILINE)[0]
        self.program = closing_descriptor(self.resources, kernel.file_in_memory(Path(loader).read_bytes(), sealed=True))
        self.made_at = os.fstat(self.program).st_ctime_ns
        code = Path(__file__).with_name("launcher.py").read_text()
        python = Path(sys.executable).resolve()  # the loader looks for Python's libraries beside the name it is given
        with theirs:
            temporary = self.until_ready.enter_context(tempfile.TemporaryDirectory(dir=scratch))
            # It runs outside the sandbox, where the job's folders would be ones that other users can fill.
            own = {"HOME": temporary, "TMPDIR": temporary, "PATH": os.defpath, "__PYVENV_LAUNCHER__": sys.executable}
            own["PYTHONPATH"] = ":".join(map(str, host.extra_site_folders()))
            self.process = subprocess.Popen(
                [loader, python, "-P", "-s", "-c", code, str(theirs.fileno()), *preload],
                executable=f"/proc/self/fd/{self.program}",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,  # a pipe, as a job's is: Python notes what its streams can do
                stderr=subprocess.STDOUT,
                pass_fds=(theirs.fileno(), self.program),
                env=environment | own,
                cwd="/",
                start_new_session=True,
            )
            self.resources.enter_context(self.process)
            self.resources.callback(self.process.kill)
        put_on_slot(self.process.pid, self.slot)
        self.channel.settimeout(SET_UP_SECONDS)


class Launchers:
    """Started ahead, or as jobs ask for them. Each slot's are used by one thread at a time."""

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.running: dict[Hashable, Launcher] = {}
        self.failures: Counter[Hashable] = Counter()
        self.seconds: dict[tuple[str, ...], float] = {}

    def start(self, slot: Slot, preload: tuple[str, ...], environment: dict[str, str]) -> None:
        """It goes on importing in the background."""
        key = _key(slot, preload)
        if key in self.running and not self.running[key].is_sound():
            self.running.pop(key).close()
        if key not in self.running and self.failures[key] < MOST_FAILURES:
            try:
                self.running[key] = Launcher(slot, preload, environment, self.scratch)
            except CannotWarm:
                self.failures[key] += 1

    def settle(self, slot: Slot) -> None:
        """Wait for the imports on these cores, which must not take time from a job."""
        for key, launcher in list(self.running.items()):
            try:
                if launcher.slot.cores == slot.cores:
                    launcher.wait_until_ready()
            except CannotWarm:
                del self.running[key]
                self.failures[key] += 1

    def for_job(self, job: Job) -> Launcher | None:
        self.start(job.slot, job.preload, job.environment)
        self.settle(job.slot)
        if not (launcher := self.running.get(_key(job.slot, job.preload))):
            return None
        self.seconds.setdefault(job.preload, launcher.import_seconds)
        return launcher if launcher.can_fork and job.own_modules.isdisjoint(launcher.modules) else None

    def import_seconds(self, job: Job) -> float:
        """What a warm start would have spared the job."""
        if job.preload and job.preload not in self.seconds:
            self.for_job(job)
        return self.seconds.get(job.preload, 0)

    def give_up(self, job: Job) -> None:
        self.running.pop(key := _key(job.slot, job.preload)).close()
        self.failures[key] += 1

    def close(self) -> None:
        for launcher in self.running.values():  # all first, since each takes a while to die
            launcher.process.kill()
        while self.running:
            self.running.popitem()[1].close()


def _key(slot: Slot, preload: tuple[str, ...]) -> Hashable:
    """Not the card, which CUDA chooses only when the job first uses it."""
    return slot.cores, slot.gpu is not None, preload
