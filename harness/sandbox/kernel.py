"""System calls that a Python built against old headers leaves out, as conda's does."""

import ctypes
import fcntl
import os
import signal
from contextlib import suppress

LIBC = ctypes.CDLL(None, use_errno=True)
PIDFD_SEND_SIGNAL, PIDFD_OPEN = 424, 434  # on every architecture
P_PIDFD = 3
CLOSE_ON_EXEC, ALLOW_SEALING = 1, 2
ADD_SEALS, ALL_SEALS = 1033, 0b1111


def open_process(pid: int) -> int:
    """A descriptor that becomes readable when the process ends, and never stands for another."""
    return _checked(LIBC.syscall(*map(ctypes.c_long, (PIDFD_OPEN, pid, 0))))


def kill(process: int) -> None:
    with suppress(ProcessLookupError):
        _checked(LIBC.syscall(*map(ctypes.c_long, (PIDFD_SEND_SIGNAL, process, signal.SIGKILL, 0, 0))))


def reap(process: int) -> None:
    with suppress(ChildProcessError):  # it has gone to another
        os.waitid(P_PIDFD, process, os.WEXITED | os.WNOHANG)


def file_in_memory(content: bytes, *, sealed: bool = False) -> int:
    descriptor = _checked(LIBC.memfd_create(b"advarena", CLOSE_ON_EXEC | ALLOW_SEALING))
    os.pwrite(descriptor, content, 0)
    if sealed:
        fcntl.fcntl(descriptor, ADD_SEALS, ALL_SEALS)
    return descriptor


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
