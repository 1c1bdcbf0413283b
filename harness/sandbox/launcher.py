"""The warm start's launcher: a program of its own, which imports slow libraries once and forks for each job.

It is started afresh, so it holds nothing of the harness. It never reads a request, so it holds nothing of any job
either: a child does that, joins the job's sandbox and gives up every privilege before the entry's first line.
"""

import atexit
import builtins
import ctypes
import fcntl
import gc
import importlib
import importlib.machinery
import io
import json
import os
import platform
import resource
import select
import signal
import socket
import struct
import subprocess
import sys
import tempfile
import threading
import time
import types
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

LIBC = ctypes.CDLL(None, use_errno=True)
NAMESPACES = ("ipc", "uts", "net", "pid", "mnt")
CARDS = ("/dev/nvidia", "/dev/dxg")
NS_GET_USERNS = 0xB701
SET_DUMPABLE, SET_SECCOMP, DROP_FROM_BOUNDING_SET, SET_NO_NEW_PRIVILEGES = 4, 22, 24, 38
SECCOMP_FILTER, CAPABILITIES_V3 = 2, 0x20080522


def main() -> None:
    channel = socket.socket(fileno=int(sys.argv[1]))
    for name in sys.argv[2:]:
        importlib.import_module(name)
    seconds = time.process_time()  # not the clock's, as only the first import of a round waits for the disk
    # Jobs could pass messages through shared memory, and CUDA does not survive a fork once it has started.
    maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    shares_memory = any(fields[1][1::2] == "ws" for fields in maps)
    holds_card = any(str(path.resolve()).startswith(CARDS) for path in Path("/proc/self/fd").iterdir())
    gc.freeze()  # or a job's first collection would touch, and so copy, all that was imported
    modules = sorted({name.partition(".")[0] for name in sys.modules})
    channel.send(json.dumps([modules, seconds, not shares_memory and not holds_card]).encode())
    while select.select([channel], [], []):
        if (child := os.fork()) == 0:
            serve(channel)
        if os.waitpid(child, 0)[1]:
            return


def serve(channel: socket.socket) -> NoReturn:
    """Stays outside the job's process namespace, where the job can't reach it, to report how that ends."""
    message, descriptors, _, _ = socket.recv_fds(channel, 2**20, 8)
    if not message:
        os._exit(1)
    request, (status, output, *cgroups) = json.loads(message), descriptors
    paths = {name: f"/proc/{request['init']}/ns/{name}" for name in (*NAMESPACES, "cgroup", "user")}
    spaces = {name: os.open(path, os.O_RDONLY) for name, path in paths.items()}
    owner = fcntl.ioctl(spaces["mnt"], NS_GET_USERNS)
    is_root, has_two_levels = os.geteuid() == 0, not os.path.sameopenfile(owner, spaces["user"])
    for space in ([] if is_root else [owner]) + [spaces[name] for name in NAMESPACES]:
        checked(LIBC.setns(space, 0))
    if (job := os.fork()) == 0:
        channel.close()
        for cgroup in cgroups:
            os.write(cgroup, b"0")
        os.sched_setaffinity(0, request["cores"])  # joining a group can undo it
        for name in ["cgroup", "user"] if has_two_levels else ["cgroup"]:
            checked(LIBC.setns(spaces[name], 0))
        give_up_privileges(request, is_root)
        become_fresh(request, output)
        os.write(status, b"started\n")
        os.closerange(3, resource.getrlimit(resource.RLIMIT_NOFILE)[1])
        command = request["command"]
        run_script(command[1:] if command[1].lower().endswith(".py") else unwrap(command))
    os.close(output)
    code = os.waitstatus_to_exitcode(os.waitpid(job, 0)[1])
    os.write(status, b"%d\n" % (code if code >= 0 else 128 - code))
    os._exit(0)


def give_up_privileges(request: dict[str, Any], is_root: bool) -> None:
    os.setsid()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if request["processes"]:
        resource.setrlimit(resource.RLIMIT_NPROC, (request["processes"],) * 2)
    for capability in range(int(Path("/proc/sys/kernel/cap_last_cap").read_text()) + 1):
        control(DROP_FROM_BOUNDING_SET, capability)
    if is_root:
        os.setgroups([])
        os.setresgid(*[request["user"]] * 3)
        os.setresuid(*[request["user"]] * 3)
    checked(LIBC.capset(struct.pack("Ii", CAPABILITIES_V3, 0), bytes(24)))
    control(SET_DUMPABLE, 1)  # as after an exec, or its own /proc would be closed to it
    control(SET_NO_NEW_PRIVILEGES, 1)
    steps = ctypes.create_string_buffer(bytes.fromhex(request["filter"]))
    program = ctypes.create_string_buffer(struct.pack("HP", len(steps) // 8, ctypes.addressof(steps)))
    control(SET_SECCOMP, SECCOMP_FILTER, ctypes.addressof(program))


def become_fresh(request: dict[str, Any], output: int) -> None:
    """What a new interpreter would have found or drawn for itself. `random` reseeds itself in a fork."""
    os.chdir("/code")
    os.umask(0o022)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.environ.clear()
    os.environ.update(request["environment"], PWD="/code")
    sys.path_importer_cache.clear()
    tempfile.tempdir = platform._uname_cache = None  # type: ignore[attr-defined]
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed()
    if "torch" in sys.modules:  # a card's generator draws its own seed when it is made
        sys.modules["torch"].default_generator.seed()
    if "multiprocessing" in sys.modules:
        sys.modules["multiprocessing"].current_process().authkey = os.urandom(32)


def unwrap(command: list[str]) -> list[str]:
    """Run a shell script up to its last command, which is Python's, and take over that one's folder and arguments."""
    ours, theirs = os.pipe()
    environment = os.environ | {"ADVARENA_TELL": f"/proc/self/fd/{theirs}"}
    with subprocess.Popen(command, env=environment, pass_fds=[theirs]) as shell, os.fdopen(ours, "rb") as told:
        os.close(theirs)
        words = os.fsdecode(told.read()).split("\0")[:-1]
    if not words:
        os._exit(shell.returncode if shell.returncode >= 0 else 128 - shell.returncode)
    os.chdir(words[0])
    os.environ["PWD"] = words[0]
    arguments = words[2:] if words[1] == "-u" else words[1:]
    if not Path(arguments[0]).is_file():  # Python says best what is wrong
        os.execvp("python", ["python", *arguments])
    return arguments


def run_script(arguments: list[str]) -> NoReturn:
    """As `python SCRIPT`, but at the end only the entry's own objects are torn down: the libraries' take longest."""
    sys.orig_argv, sys.argv, script = [sys.executable, *arguments], arguments, arguments[0]
    given = filter(None, os.environ.get("PYTHONPATH", "").split(":"))
    sys.path[:] = [str(Path(script).resolve().parent), *dict.fromkeys([*given, *sys.path])]
    path, ours, before = str(Path(script).absolute()), sys.modules["__main__"], set(sys.modules) - {"__main__"}
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    loader = importlib.machinery.SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __loader__=loader, __cached__=None, __builtins__=builtins, __annotations__={})
    code = exit_code(lambda: exec(compile(loader.get_data(path), path, "exec"), vars(module)))  # noqa: F821
    threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()
    # Files first: a collection may close one beneath the buffer that still holds its last rows.
    flush_files()
    del module
    for name in sys.modules.keys() - before:
        del sys.modules[name]
    sys.modules["__main__"] = ours
    gc.collect()
    flush_files()
    LIBC.fflush(None)
    if code < 0:
        signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)


def exit_code(work: Callable[[], None]) -> int:
    try:
        work()
    except SystemExit as leaving:
        if leaving.code is None or isinstance(leaving.code, int):
            return (leaving.code or 0) % 256
        print(leaving.code, file=sys.stderr)
    except BaseException as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals is globals():
            trace = trace.tb_next
        sys.excepthook(type(error), error.with_traceback(trace), trace)
        return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    else:
        return 0
    return 1


def flush_files() -> None:
    buffered = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    for file in [sys.stdout, sys.stderr, *(item for item in gc.get_objects() if issubclass(type(item), buffered))]:
        with suppress(Exception):
            file.flush()


def control(*arguments: int) -> None:
    checked(LIBC.prctl(*map(ctypes.c_ulong, (*arguments, 0, 0, 0)[:5])))


def checked(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


if __name__ == "__main__":
    main()
