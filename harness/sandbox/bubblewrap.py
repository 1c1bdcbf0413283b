"""The bubblewrap back end: supervising a job from its start to its outcome."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from threading import Event
from time import monotonic

from ..errors import HarnessError
from ..settings import format_size
from . import cgroups, filesystem, usage
from .capture import CappedLog, read_outputs
from .job import Cancelled, Ending, Job, Outcome
from .launch import Launched, launch, wait_readable

TICK_SECONDS = 0.05
CHUNK = 2**16


class Bubblewrap:
    def __init__(self, secrets: Iterable[Path], *, use_cgroups: bool = True) -> None:
        program = shutil.which("bwrap")
        if program is None:
            raise HarnessError(
                "entries only run in a sandbox, and bubblewrap is missing. Run: sudo apt-get install bubblewrap"
            )
        self.program = program
        # Before version 0.7 a folder can't be given a size, which leaves the disk limit to the watchdog alone.
        self.sized = b"--size" in subprocess.run([program, "--help"], capture_output=True, check=False).stdout
        self.host_arguments = filesystem.host_arguments(secrets)
        self.cgroup_parent = cgroups.usable_parent() if use_cgroups else None

    def run(self, job: Job, cancel: Event) -> Outcome:
        with ExitStack() as stack:
            parent = self.cgroup_parent
            cgroup = stack.enter_context(cgroups.limited_cgroup(parent, job.limits)) if parent else None
            arguments = filesystem.job_arguments(job, self.host_arguments, self.sized)
            sandbox = launch(stack, self.program, arguments, job, cgroup)
            if not sandbox.startable:
                return Outcome("not_started", 127, 0.0, b"", self._limits(job))

            # Held open, these folders stay readable after the sandbox is gone.
            scratch = {name: _hold(stack, sandbox.root + name) for name in filesystem.scratch_folders(job)}
            shared_memory, proc = (_hold(stack, sandbox.root + name) for name in ("/dev/shm", "/proc"))

            def broken_limit() -> Ending | None:
                on_disk = usage.stored_bytes(scratch.values())
                if on_disk >= job.limits.disk:
                    return "out_of_disk"
                if cgroup:
                    return "out_of_memory" if cgroup.ran_out_of_memory() else None
                allowed = job.limits.memory - on_disk - usage.stored_bytes([shared_memory])
                return "out_of_memory" if usage.processes_exceed(proc, allowed) else None

            log = CappedLog(job.limits.log)
            ending, seconds = _supervise(sandbox, log, job.limits.seconds, broken_limit, cancel)
            sandbox.kill()
            exit_code = sandbox.process.wait()
            while chunk := os.read(sandbox.output, CHUNK):
                log.add(chunk)
            if ending == "exited":
                ending = broken_limit() or ending
            if ending == "exited" and exit_code < 0:  # the job can't signal bubblewrap, so somebody else did
                raise HarnessError(f"the sandbox was killed from outside, by signal {-exit_code}")
            outputs = read_outputs(scratch[job.output_folder], job)
            return Outcome(ending, exit_code, seconds, log.content(), self._limits(job), *outputs)

    def _limits(self, job: Job) -> dict[str, str]:
        limits = job.limits
        return {
            "seconds": f"{limits.seconds:g} (watchdog)",
            "memory": f"{format_size(limits.memory)} ({'cgroup' if self.cgroup_parent else 'watchdog'})",
            "cpus": f"{len(job.slot.cores)} (fixed affinity)",
            "processes": f"{limits.processes} ({'cgroup' if self.cgroup_parent else 'rlimit'})",
            "disk": f"{format_size(limits.disk)} ({'tmpfs size and ' if self.sized else ''}watchdog)",
            "log": f"{format_size(limits.log)} (cut in the middle)",
        }


def _supervise(
    sandbox: Launched, log: CappedLog, seconds: float, broken_limit: Callable[[], Ending | None], cancel: Event
) -> tuple[Ending, float]:
    with ExitStack() as stack:
        exited = os.pidfd_open(sandbox.process.pid)
        stack.callback(os.close, exited)
        started = checked = monotonic()
        sandbox.go()
        while True:
            ready = wait_readable([exited, sandbox.output], min(TICK_SECONDS, started + seconds - monotonic()))
            now = monotonic()
            if sandbox.output in ready:
                log.add(os.read(sandbox.output, CHUNK))
            if cancel.is_set():
                raise Cancelled
            if exited in ready:
                return "exited", now - started
            if now - started >= seconds:
                return "timeout", now - started
            if now - checked >= TICK_SECONDS:
                checked = now
                if ending := broken_limit():
                    return ending, now - started


def _hold(stack: ExitStack, folder: str) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    stack.callback(os.close, descriptor)
    return descriptor
