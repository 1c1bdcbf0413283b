"""Watching a started sandbox from the job's first instruction to its outcome, whatever back end made it."""

import os
import select
import signal
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from time import monotonic

from ..common.errors import HarnessError
from ..common.sizes import format_size
from . import kernel, seccomp, usage
from .capture import CappedLog, read_outputs
from .cgroups import MACHINE_IS_FULL, Cgroup
from .job import Cancelled, Ending, Job, Outcome, Slot

CODE_SOURCE = "/.code"
SET_UP_SECONDS = 120
TICK_SECONDS = 0.05
STALL_SECONDS = 1
CHUNK = 2**16
KILLED = 128 + signal.SIGKILL
FIRST_JOB_UID = 65000  # Debian gives nobody these

# Runs inside, and is followed by waiting for our word. So the clock and our hold on its folders come before any of
# the entry's code, and a harness that died during set-up starts nothing.
PREPARE = f"""
umask 022
cd /code && unset OLDPWD && cp -RP {CODE_SOURCE}/. . || exit
if command -v -- "$1" >/dev/null; then echo ready; else echo missing; fi
"""


@dataclass(frozen=True)
class Launched:
    """A sandbox whose job has not begun."""

    init: int  # its first process, as we number it
    startable: bool
    output: int  # the job's stdout and stderr
    ended: list[int]  # one becomes readable when the job is over
    go: Callable[[], object]
    exit_code: Callable[[], int | None]  # once everything is dead; None if something but the job ended it
    scratch: list[str]  # the folders that count towards the disk limit
    cgroup: Cgroup | None
    limits: dict[str, str]
    is_fragile: bool = False  # whether the job has ways to end the sandbox itself


def job_user(job: Job) -> int:
    """RLIMIT_NPROC counts by user, so root gives each slot its own, and seldom one that another run has."""
    return FIRST_JOB_UID + (67 * os.getpid() + job.slot.cores[0]) % 500 if os.geteuid() == 0 else os.geteuid()


def held_limits(job: Job, *, by_cgroup: bool, sized: bool) -> dict[str, str]:
    limits = job.limits
    return {
        "seconds": f"{limits.seconds:g} (watchdog)",
        "memory": f"{format_size(limits.memory)} ({'cgroup' if by_cgroup else 'watchdog'})",
        "cpus": f"{len(job.slot.cores)} (fixed affinity)",
        "processes": f"{limits.processes} ({'cgroup' if by_cgroup else 'rlimit'})",
        "disk": f"{format_size(limits.disk)} ({'tmpfs size and ' if sized else ''}watchdog)",
        "log": f"{format_size(limits.log)} (cut in the middle)",
    } | ({"gpu": str(job.slot.gpu)} if job.slot.gpu else {})


def system_calls(job: Job, cgroup: Cgroup | None) -> bytes:
    needed_by_cuda = {"memfd_create"} if job.slot.gpu else set()  # the watchdog then looks for such files
    return seccomp.program(frozenset() if cgroup else seccomp.UNSEEN_MEMORY - needed_by_cuda)


def is_startable(output: int, gone: int | None = None) -> bool:
    """The answer of PREPARE."""
    greeting = read_until(output, b"\n", gone)
    if greeting not in (b"ready\n", b"missing\n"):
        raise HarnessError(f"the sandbox did not start: {greeting.decode(errors='replace').strip() or 'no answer'}")
    return greeting == b"ready\n"


def supervise(sandbox: Launched, job: Job, cancel: Event, uncharged: float = 0) -> Outcome:
    """The job's first `uncharged` seconds don't count."""
    with ExitStack() as stack:
        init = closing_descriptor(stack, kernel.open_process(sandbox.init))
        stack.callback(_kill, init)
        if not sandbox.startable:
            return Outcome("not_started", 127, 0.0, b"", sandbox.limits)

        def hold(folder: str) -> int:
            """Held open, a folder stays readable after the sandbox is gone."""
            return closing_descriptor(
                stack, os.open(f"/proc/{sandbox.init}/root{folder}", os.O_RDONLY | os.O_DIRECTORY)
            )

        scratch, shared_memory, proc = {name: hold(name) for name in sandbox.scratch}, hold("/dev/shm"), hold("/proc")

        def room_in_memory() -> int:
            return job.limits.memory - usage.stored_bytes([*scratch.values(), shared_memory])

        cores = os.sched_getaffinity(sandbox.init)

        def broken_limit() -> Ending | None:
            with suppress(ProcessLookupError):  # before Linux 6.2, any change to a cpuset above the job undoes this
                cores.update(os.sched_getaffinity(sandbox.init))
            if usage.stored_bytes(scratch.values()) >= job.limits.disk:
                return "out_of_disk"
            if sandbox.cgroup:
                return "out_of_memory" if sandbox.cgroup.ran_out_of_memory() else None
            room = room_in_memory() - (usage.nameless_file_bytes(proc) if job.slot.gpu else 0)
            return "out_of_memory" if usage.processes_exceed(proc, room) else None

        log, machine_kills = CappedLog(job.limits.log), 0 if sandbox.cgroup else usage.kills_for_memory()
        ending, seconds, stall = _watch(sandbox, log, job.limits.seconds + uncharged, broken_limit, cancel)
        seconds = max(0.0, seconds - uncharged)
        if ending == "exited":  # before the kill, which may take the control group with it
            ending = broken_limit() or ending
        _kill(init)
        exit_code = sandbox.exit_code()
        while wait_readable([sandbox.output], 0) and (chunk := os.read(sandbox.output, CHUNK)):
            log.add(chunk)
        code, disturbance = KILLED if exit_code is None else exit_code, ""
        if ending == "exited" and exit_code is None:
            if room_in_memory() <= job.limits.memory / 10:  # with files alone filling it, the kernel ends the sandbox
                ending = "out_of_memory"
            elif sandbox.is_fragile:
                disturbance = "its sandbox was killed on each try"
            else:
                raise HarnessError("the sandbox was killed from outside")
        elif ending == "exited" and code == KILLED and not sandbox.cgroup and usage.kills_for_memory() > machine_kills:
            raise HarnessError(MACHINE_IS_FULL)
        elif seconds >= job.limits.seconds and stall > STALL_SECONDS:  # as after Ctrl-Z, or in a paused machine
            disturbance = "the harness stood still while it ran"
        outputs = read_outputs(scratch[job.output_folder], job)
        lost = {} if cores <= set(job.slot.cores) else {"cpus": f"{len(cores)} (the kernel undid the affinity)"}
        return Outcome(ending, code, seconds, log.content(), sandbox.limits | lost, *outputs, disturbance)


def put_on_slot(pid: int, slot: Slot) -> None:
    """A process of ours that jobs will descend from. Short of memory, the kernel then takes a job before us."""
    os.sched_setaffinity(pid, slot.cores)
    Path(f"/proc/{pid}/oom_score_adj").write_text("1000")


def closing_descriptor(stack: ExitStack, descriptor: int) -> int:
    stack.callback(os.close, descriptor)
    return descriptor


def wait_readable(descriptors: list[int], seconds: float) -> list[int]:
    poller = select.poll()
    for descriptor in descriptors:
        poller.register(descriptor, select.POLLIN)
    return [descriptor for descriptor, _ in poller.poll(max(0, seconds) * 1000)]


def read_until(descriptor: int, end: bytes, gone: int | None = None) -> bytes:
    """Gives up when `gone` becomes readable."""
    text, watched = b"", [descriptor] if gone is None else [descriptor, gone]
    while end not in text and descriptor in wait_readable(watched, SET_UP_SECONDS):
        if not (chunk := os.read(descriptor, 4096)):
            break
        text += chunk
    return text


def _watch(
    sandbox: Launched, log: CappedLog, seconds: float, broken_limit: Callable[[], Ending | None], cancel: Event
) -> tuple[Ending, float, float]:
    """How it ended, after how long, and the longest that it went unwatched."""
    started = checked = now = monotonic()
    ending: Ending | None = None
    stall = 0.0
    sandbox.go()
    while ending is None:
        ready = wait_readable([*sandbox.ended, sandbox.output], min(TICK_SECONDS, started + seconds - monotonic()))
        stall, now = max(stall, monotonic() - now), monotonic()
        if sandbox.output in ready:
            log.add(os.read(sandbox.output, CHUNK))
        if cancel.is_set():
            raise Cancelled
        if any(descriptor in ready for descriptor in sandbox.ended):
            ending = "exited"
        elif now - started >= seconds:
            ending = "timeout"
        elif now - checked >= TICK_SECONDS:
            checked, ending = now, broken_limit()
    return ending, now - started, stall


def _kill(init: int) -> None:
    """The kernel ends every other process of a PID namespace before its first one."""
    kernel.kill(init)
    if not wait_readable([init], SET_UP_SECONDS):
        raise HarnessError("the job's processes could not be killed")
