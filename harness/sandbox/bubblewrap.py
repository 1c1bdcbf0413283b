"""The bubblewrap back end."""

import ctypes
import json
import os
import resource
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event

from ..common.errors import HarnessError
from . import cgroups, filesystem, kernel, seccomp
from .cgroups import Cgroup
from .guard import Guard
from .job import Job, Outcome
from .supervision import (
    PREPARE,
    Launched,
    closing_descriptor,
    held_limits,
    is_startable,
    job_user,
    put_on_slot,
    supervise,
    system_calls,
)
from .warm import CannotWarm, Launcher, Launchers

LEAST_WARM_MEMORY = 2**29  # below it, whether the libraries fit at all is part of the result
SET_CHILD_SUBREAPER, GET_CHILD_SUBREAPER = 36, 37
UNCHARGED_SECONDS = "/.uncharged"  # a link that holds the number, for the kit
GATE = PREPARE + 'read -r go && exec "$@" </dev/null'
# Under cgroup v1, a lone thread that moves itself spares the kernel a wait of some 15 ms.
JOIN = 'echo 0 >"$1/tasks" && echo 0 >"$2/tasks" && shift 2 && exec "$@"'


class Bubblewrap:
    def __init__(
        self, secrets: Iterable[Path], scratch: Path, launchers: Launchers | None = None, *, use_cgroups: bool = True
    ) -> None:
        """`secrets` stay out of sight even where they lie inside a folder that jobs need."""
        program = shutil.which("bwrap")
        if program is None:
            raise HarnessError(
                "entries only run in a sandbox, and bubblewrap is missing. Run: sudo apt-get install bubblewrap"
            )
        self.program, self.scratch = program, scratch
        options = subprocess.run([program, "--help"], capture_output=True, check=False).stdout
        if b"--perms" not in options:
            raise HarnessError(
                f"{program} is too old: the sandbox needs bubblewrap 0.5 or newer, which conda-forge has"
            )
        seccomp.program(frozenset())  # says so if libseccomp is missing
        # Before version 0.7 a folder can't be given a size, which leaves the disk limit to the watchdog alone.
        self.sized = b"--size" in options
        self.host_arguments = filesystem.host_arguments(secrets)
        self.cgroup_parent = cgroups.usable_parent() if use_cgroups else None
        self.launchers = launchers or Launchers(scratch)
        self.guards: dict[tuple[int, ...], Guard] = {}  # one for each slot

    def run(self, job: Job, cancel: Event) -> Outcome:
        can_be_warm = job.preload and job.may_start_warm and job.limits.memory >= LEAST_WARM_MEMORY
        if can_be_warm and (launcher := self.launchers.for_job(job)):
            try:
                return self._run(job, cancel, launcher)
            except CannotWarm:
                self.launchers.give_up(job)
        return self._run(job, cancel, None)

    def close(self) -> None:
        self.launchers.close()
        for guard in self.guards.values():
            guard.close()

    def _guard(self, job: Job) -> Guard:
        if job.slot.cores not in self.guards or self.guards[job.slot.cores].process.poll() is not None:
            self.guards[job.slot.cores] = Guard()
        return self.guards[job.slot.cores]

    def _run(self, job: Job, cancel: Event, launcher: Launcher | None) -> Outcome:
        uncharged = 0 if launcher else self.launchers.import_seconds(job)
        with ExitStack() as stack:
            # The kernel charges imported libraries to the launcher, but they must count as they would from cold.
            limits = job.limits.model_copy(update={"memory": job.limits.memory - (launcher.memory if launcher else 0)})
            parent = self.cgroup_parent
            cgroup = stack.enter_context(cgroups.limited_cgroup(parent, limits)) if parent else None
            mounts = filesystem.job_arguments(job, self.host_arguments, self.sized)
            mounts += ["--symlink", f"{uncharged:.3f}", UNCHARGED_SECONDS]
            sandbox = _launch(stack, self.program, mounts, job, cgroup, self.sized, self._guard(job))
            return supervise(launcher.take_over(stack, sandbox, job) if launcher else sandbox, job, cancel, uncharged)


def _launch(
    stack: ExitStack, bwrap: str, mounts: list[str], job: Job, cgroup: Cgroup | None, sized: bool, guard: Guard
) -> Launched:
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
        passwd, syscalls = _in_memory(theirs, account), _in_memory(theirs, system_calls(job, cgroup))
        options = [*_isolation(), *mounts, "--perms", "644", "--file", str(passwd), "/etc/passwd"]
        options += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/code"]
        options += ["--seccomp", str(syscalls), "--info-fd", str(info)]
        for name, value in job.environment.items():
            options += ["--setenv", name, value]
        joining = ["/bin/sh", "-c", JOIN, "join", *map(str, cgroup.folders)] if cgroup and not cgroup.unified else []
        process = subprocess.Popen(
            [*joining, bwrap, "--args", str(arguments_in), "--", *_command(job, uid, cgroup)],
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
    if cgroup and not joining:  # first, since joining a group can undo the pinning
        cgroup.add(process.pid)
    put_on_slot(process.pid, job.slot)
    resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
    with guard.watching(process.pid):
        with until_sent, suppress(BrokenPipeError), os.fdopen(arguments, "wb", closefd=False) as file:
            file.write(b"".join(os.fsencode(option) + b"\0" for option in options))
        startable = is_startable(output)

    init = json.loads(os.pread(info, 4096, 0))["child-pid"]
    afterwards.callback(kernel.reap, closing_descriptor(afterwards, kernel.open_process(init)))
    return Launched(
        init=init,
        startable=startable,
        output=output,
        ended=[closing_descriptor(stack, kernel.open_process(process.pid))],
        go=lambda: os.write(gate, b"\n"),
        exit_code=lambda: code if (code := process.wait()) >= 0 else None,  # the job can't signal bubblewrap
        scratch=filesystem.scratch_folders(job),
        cgroup=cgroup,
        limits=held_limits(job, by_cgroup=cgroup is not None, sized=sized),
    )


@contextmanager
def adopting_orphans() -> Iterator[None]:
    """Bubblewrap ends without reaping its child, and a container's first process may never do it. Meanwhile, we do."""
    libc, before = ctypes.CDLL(None), ctypes.c_int()
    libc.prctl(GET_CHILD_SUBREAPER, ctypes.byref(before))
    libc.prctl(SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    try:
        yield
    finally:  # the process may be somebody's notebook, whose other orphans nobody would reap
        libc.prctl(SET_CHILD_SUBREAPER, ctypes.c_ulong(before.value))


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
    return closing_descriptor(stack, kernel.file_in_memory(content))
