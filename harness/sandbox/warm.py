"""Starting a Python job from a launcher that has its libraries imported already, in a sandbox like any other."""

import fcntl
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from . import seccomp
from .job import Job
from .supervision import SET_UP_SECONDS, Launched, closing_descriptor, job_user, put_on_slot, read_until, wait_readable

SEALS = fcntl.F_SEAL_SEAL | fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_GROW | fcntl.F_SEAL_WRITE


class CannotWarm(Exception):
    """Raised before any of the entry's code has run, so the job can still start cold."""


class Launcher:
    """For one slot, since libraries size their thread pools by the cores that they find."""

    def __init__(self, job: Job, scratch: Path) -> None:
        self.resources = ExitStack()
        try:
            self._start(job, scratch)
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
        request: dict[str, object] = {"init": sandbox.init, "user": job_user(job)}
        request |= {"command": job.command, "environment": job.environment}
        request["filter"] = seccomp.program(has_cgroup=bool(cgroup)).hex()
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

    def _start(self, job: Job, scratch: Path) -> None:
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.resources.enter_context(self.channel)
        # A job can reach its program file through /proc, past the read-only mounts. So that is a sealed copy of the
        # dynamic loader, and not Python itself.
        loader = re.findall(r"/\S*/ld-[^/\s]*\.so[.\d]*$", Path("/proc/self/maps").read_text(), re.MULTILINE)[0]
        self.program = closing_descriptor(self.resources, os.memfd_create("loader", os.MFD_ALLOW_SEALING))
        os.write(self.program, Path(loader).read_bytes())
        fcntl.fcntl(self.program, fcntl.F_ADD_SEALS, SEALS)
        self.made_at = os.fstat(self.program).st_ctime_ns
        code = Path(__file__).with_name("launcher.py").read_text()
        with theirs, tempfile.TemporaryDirectory(dir=scratch) as temporary:
            self.process = subprocess.Popen(
                [loader, sys.executable, "-P", "-s", "-c", code, str(theirs.fileno()), *job.preload],
                executable=f"/proc/self/fd/{self.program}",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,  # a pipe, as a job's is: Python notes what its streams can do
                stderr=subprocess.STDOUT,
                pass_fds=(theirs.fileno(), self.program),
                env=job.environment | {"TMPDIR": temporary},
                cwd="/",
                start_new_session=True,
            )
            self.resources.enter_context(self.process)
            self.resources.callback(self.process.kill)
            theirs.close()
            put_on_slot(self.process.pid, job)
            self.channel.settimeout(SET_UP_SECONDS)
            self.modules = frozenset(json.loads(self.channel.recv(2**20)))
        held = re.findall(r"RssAnon:\s+(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())
        self.memory = 1024 * int(held[0])
