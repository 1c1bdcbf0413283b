"""Starting bubblewrap, up to the moment before the job's first instruction."""

import json
import os
import resource
import select
import signal
import subprocess
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from ..errors import HarnessError
from . import seccomp
from .cgroups import Cgroup
from .filesystem import CODE_SOURCE
from .job import Job

SET_UP_SECONDS = 120
FIRST_JOB_UID = 65000  # Debian gives nobody these

# Runs inside. It waits for our word, so the clock and our hold on its folders come before any of the entry's code,
# and a harness that died during set-up starts nothing.
GATE = f"""
umask 022
cp -RP {CODE_SOURCE}/. /code || exit
if command -v -- "$1" >/dev/null; then echo ready; else echo missing; fi
read -r go && exec "$@" </dev/null
"""


@dataclass(frozen=True)
class Launched:
    process: subprocess.Popen[bytes]
    root: str  # the sandbox's / as we can reach it
    output: int  # its stdout and stderr
    startable: bool
    go: Callable[[], object]
    kill: Callable[[], None]  # returns when every process inside is dead


def launch(stack: ExitStack, bwrap: str, filesystem: list[str], job: Job, cgroup: Cgroup | None) -> Launched:
    """`stack` ends the sandbox. It must close in this thread, whose death is what --die-with-parent watches."""
    uid = FIRST_JOB_UID + job.slot.cores[0] % 500 if os.geteuid() == 0 else os.geteuid()
    until_sent = stack.enter_context(ExitStack())
    with ExitStack() as theirs:
        arguments_in, arguments = _pipe(theirs, until_sent)
        gate_in, gate = _pipe(theirs, stack)
        info, info_out = _pipe(stack, theirs)
        output, output_out = _pipe(stack, theirs)
        os.fchmod(output_out, 0o666)  # or a dropped user could not write to /dev/stderr
        account = f"entrant:x:{uid}:{uid}::/tmp:/bin/bash\n".encode()
        passwd, syscalls = (_in_memory(theirs, content) for content in (account, seccomp.program()))
        options = [*_isolation(), *filesystem, "--perms", "644", "--file", str(passwd), "/etc/passwd"]
        options += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/code"]
        options += ["--seccomp", str(syscalls), "--info-fd", str(info_out)]
        for name, value in job.environment.items():
            options += ["--setenv", name, value]
        process = subprocess.Popen(
            [bwrap, "--args", str(arguments_in), "--", *_command(job, uid, cgroup)],
            stdin=gate_in,
            stdout=output_out,
            stderr=output_out,
            pass_fds=(arguments_in, info_out, passwd, syscalls),
            env={},
            start_new_session=True,  # Ctrl-C is for the harness; reaching the job, it would look like a crash
        )
    stack.callback(process.wait)
    stack.callback(process.kill)

    # Bubblewrap is still waiting for its arguments, so all that it starts inherits these.
    os.sched_setaffinity(process.pid, job.slot.cores)
    resource.prlimit(process.pid, resource.RLIMIT_CORE, (0, 0))
    if cgroup:
        cgroup.add(process.pid)
    with until_sent, suppress(BrokenPipeError), os.fdopen(arguments, "wb", closefd=False) as file:
        file.write(b"".join(os.fsencode(option) + b"\0" for option in options))

    greeting = _read_until(output, b"\n")
    if greeting not in (b"ready\n", b"missing\n"):
        raise HarnessError(f"the sandbox did not start: {greeting.decode(errors='replace').strip() or 'no answer'}")
    init = json.loads(_read_until(info, b"}"))["child-pid"]
    init_handle = os.pidfd_open(init)
    stack.callback(os.close, init_handle)

    def kill() -> None:
        # The kernel ends every other process of a PID namespace before its first one.
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(init_handle, signal.SIGKILL)
        if not wait_readable([init_handle], SET_UP_SECONDS):
            raise HarnessError("the job's processes could not be killed")

    stack.callback(kill)
    return Launched(process, f"/proc/{init}/root", output, greeting == b"ready\n", lambda: os.write(gate, b"\n"), kill)


def wait_readable(descriptors: list[int], seconds: float) -> list[int]:
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poller.poll(max(0, seconds) * 1000)]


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


def _read_until(descriptor: int, end: bytes) -> bytes:
    text = b""
    while end not in text and wait_readable([descriptor], SET_UP_SECONDS) and (chunk := os.read(descriptor, 4096)):
        text += chunk
    return text
