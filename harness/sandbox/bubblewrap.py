"""The bubblewrap back end."""

import ctypes
import json
import os
import resource
import shutil
import subprocess
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path
from threading import Event

from ..errors import HarnessError
from . import cgroups, filesystem, seccomp
from .cgroups import Cgroup
from .job import Job, Outcome, Slot
from .supervision import (
    PREPARE,
    Launched,
    closing_descriptor,
    held_limits,
    is_startable,
    job_user,
    put_on_slot,
    supervise,
)
from .warm import CannotWarm, Launcher

LEAST_WARM_MEMORY = 2**29  # below it, whether the libraries fit at all is part of the result
SET_CHILD_SUBREAPER = 36
GATE = PREPARE + 'read -r go && exec "$@" </dev/null'


class Bubblewrap:
    def __init__(self, secrets: Iterable[Path], scratch: Path, *, use_cgroups: bool = True) -> None:
        """`secrets` stay out of sight even where they lie inside a folder that jobs need."""
        program = shutil.which("bwrap")
        if program is None:
            raise HarnessError(
                "entries only run in a sandbox, and bubblewrap is missing. Run: sudo apt-get install bubblewrap"
            )
        self.program, self.scratch = program, scratch
        # Before version 0.7 a folder can't be given a size, which leaves the disk limit to the watchdog alone.
        self.sized = b"--size" in subprocess.run([program, "--help"], capture_output=True, check=False).stdout
        self.host_arguments = filesystem.host_arguments(secrets)
        self.cgroup_parent = cgroups.usable_parent() if use_cgroups else None
        self.launchers: dict[tuple[Slot, tuple[str, ...]], Launcher | None] = {}  # None where one does not work

    def run(self, job: Job, cancel: Event) -> Outcome:
        if launcher := self._launcher(job):
            try:
                return self._run(job, cancel, launcher)
            except CannotWarm:
                launcher.close()
                self.launchers[job.slot, job.preload] = None
        return self._run(job, cancel, None)

    def close(self) -> None:
        for launcher in filter(None, self.launchers.values()):
            launcher.close()

    def _launcher(self, job: Job) -> Launcher | None:
        if not job.preload or job.slot.gpu is not None or job.limits.memory < LEAST_WARM_MEMORY:
            return None
        key = job.slot, job.preload
        if (used := self.launchers.get(key)) and not used.is_sound():
            used.close()
            del self.launchers[key]
        if key not in self.launchers:
            self.launchers[key] = None
            with suppress(CannotWarm):
                self.launchers[key] = Launcher(job, self.scratch)
        launcher = self.launchers[key]
        return launcher if launcher and launcher.modules.isdisjoint(job.own_modules) else None

    def _run(self, job: Job, cancel: Event, launcher: Launcher | None) -> Outcome:
        with ExitStack() as stack:
            # The kernel charges imported libraries to the launcher, but they must count as they would from cold.
            limits = job.limits.model_copy(update={"memory": job.limits.memory - (launcher.memory if launcher else 0)})
            parent = self.cgroup_parent
            cgroup = stack.enter_context(cgroups.limited_cgroup(parent, limits)) if parent else None
            mounts = filesystem.job_arguments(job, self.host_arguments, self.sized)
            sandbox = _launch(stack, self.program, mounts, job, cgroup, self.sized)
            return supervise(launcher.take_over(stack, sandbox, job) if launcher else sandbox, job, cancel)


def _launch(stack: ExitStack, bwrap: str, mounts: list[str], job: Job, cgroup: Cgroup | None, sized: bool) -> Launched:
    """`stack` ends the sandbox. It must close in this thread, whose death is what --die-with-parent watches."""
    uid = job_user(job)
    until_sent = stack.enter_context(ExitStack())
    with ExitStack() as theirs:
        arguments_in, arguments = _pipe(theirs, until_sent)
        gate_in, gate = _pipe(theirs, stack)
        # Not a pipe: if we were killed, bubblewrap would die of writing to it, and leave its child waiting for ever.
        info = _in_memory(stack, b"")
        output, output_out = _pipe(stack, theirs)
        os.fchmod(output_out, 0o666)  # or a dropped user could not write to /dev/stderr
        account = f"entrant:x:{uid}:{uid}::/tmp:/bin/bash\n".encode()
        passwd, syscalls = _in_memory(theirs, account), _in_memory(theirs, seccomp.program(has_cgroup=bool(cgroup)))
        options = [*_isolation(), *mounts, "--perms", "644", "--file", str(passwd), "/etc/passwd"]
        options += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/code"]
        options += ["--seccomp", str(syscalls), "--info-fd", str(info)]
        for name, value in job.environment.items():
            options += ["--setenv", name, value]
        process = subprocess.Popen(
            [bwrap, "--args", str(arguments_in), "--", *_command(job, uid, cgroup)],
            stdin=gate_in,
            stdout=output_out,
            stderr=output_out,
            pass_fds=(arguments_in, info, passwd, syscalls),
            env={},
            start_new_session=True,  # Ctrl-C is for the harness; reaching the job, it would look like a crash
        )
    afterwards = stack.enter_context(ExitStack())
    stack.callback(process.wait)
    stack.callback(process.kill)

    # Bubblewrap is still waiting for its arguments, so all that it starts inherits these.
    put_on_slot(process.pid, job)
    resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
    if cgroup:
        cgroup.add(process.pid)
    with until_sent, suppress(BrokenPipeError), os.fdopen(arguments, "wb", closefd=False) as file:
        file.write(b"".join(os.fsencode(option) + b"\0" for option in options))

    startable = is_startable(output)
    init = json.loads(os.pread(info, 4096, 0))["child-pid"]
    afterwards.callback(_reap, closing_descriptor(afterwards, os.pidfd_open(init)))
    return Launched(
        init=init,
        startable=startable,
        output=output,
        ended=[closing_descriptor(stack, os.pidfd_open(process.pid))],
        go=lambda: os.write(gate, b"\n"),
        exit_code=lambda: code if (code := process.wait()) >= 0 else None,  # the job can't signal bubblewrap
        scratch=filesystem.scratch_folders(job),
        cgroup=cgroup,
        limits=held_limits(job, by_cgroup=cgroup is not None, sized=sized),
    )


def adopt_orphans() -> None:
    """Bubblewrap ends without reaping its child, and a container's first process may never do it. Then we do."""
    ctypes.CDLL(None).prctl(SET_CHILD_SUBREAPER, 1)


def _reap(init: int) -> None:
    with suppress(ChildProcessError):  # it has gone to another
        os.waitid(os.P_PIDFD, init, os.WEXITED | os.WNOHANG)


def _isolation() -> list[str]:
    options = ["--unshare-pid", "--unshare-net", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    options += ["--hostname", "localhost", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    if os.geteuid() != 0:
        return [*options, "--unshare-user"]
    # A user namespace would only disguise root. These three let setpriv become a real, powerless user instead.
    return [*options, "--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID", "--cap-add", "CAP_SETPCAP"]


def _command(job: Job, uid: int, cgroup: Cgroup | None) -> list[str]:
    command = ["/bin/sh", "-c", GATE, "sandbox", *job.command]
    if cgroup is None:  # set inside, where it counts this job's processes alone
        command = ["/usr/bin/prlimit", f"--nproc={job.limits.processes}", "--", *command]
    if os.geteuid() == 0:
        drop = [f"--reuid={uid}", f"--regid={uid}", "--clear-groups", "--inh-caps=-all", "--bounding-set=-all"]
        command = ["/usr/bin/setpriv", *drop, "--", *command]
    return command


def _pipe(reader: ExitStack, writer: ExitStack) -> tuple[int, int]:
    read_end, write_end = os.pipe()
    reader.callback(os.close, read_end)
    writer.callback(os.close, write_end)
    return read_end, write_end


def _in_memory(stack: ExitStack, content: bytes) -> int:
    descriptor = os.memfd_create("advarena")
    stack.callback(os.close, descriptor)
    os.pwrite(descriptor, content, 0)
    return descriptor
