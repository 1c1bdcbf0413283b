"""A system-call filter for what namespaces leave open, as a classic BPF program and as an engine's profile."""

import errno
import platform
import struct
from typing import NamedTuple

from ..errors import HarnessError

MACHINES = ("x86_64", "aarch64")
AUDIT_ARCHITECTURES = (0xC000003E, 0xC00000B7)


class Rule(NamedTuple):
    call: str
    numbers: tuple[int, int]  # on each of the machines
    answer: int  # an errno; with 0 the call "succeeds" and does nothing, so libraries don't complain
    when: tuple[int, int, int] | None = None  # an argument's index, a mask, and the value under that mask


ALL_BITS, AF_VSOCK, CLONE_NEWUSER = 0xFFFFFFFF, 40, 0x10000000
SETTING_LOCKS, F_SETLEASE, F_NOTIFY = (6, 7, 37, 38), 1024, 1026
RULES = (
    # Keyrings are shared between sandboxes, and io_uring goes round this filter.
    Rule("add_key", (248, 217), errno.ENOSYS),
    Rule("request_key", (249, 218), errno.ENOSYS),
    Rule("keyctl", (250, 219), errno.ENOSYS),
    Rule("io_uring_setup", (425, 425), errno.ENOSYS),
    Rule("ptrace", (101, 117), errno.EPERM),
    Rule("pidfd_getfd", (438, 438), errno.EPERM),
    Rule("bpf", (321, 280), errno.EPERM),
    Rule("perf_event_open", (298, 241), errno.EPERM),
    Rule("userfaultfd", (323, 282), errno.EPERM),
    Rule("syslog", (103, 116), errno.EPERM),
    Rule("sched_setaffinity", (203, 122), 0),
    # A virtual machine's host is in reach from any network namespace.
    Rule("socket", (41, 198), errno.EPERM, (0, ALL_BITS, AF_VSOCK)),
    # A new user namespace would give capabilities back. No filter can read clone3's flags; libc falls back to clone.
    Rule("unshare", (272, 97), errno.EPERM, (0, CLONE_NEWUSER, CLONE_NEWUSER)),
    Rule("clone", (56, 220), errno.EPERM, (0, CLONE_NEWUSER, CLONE_NEWUSER)),
    Rule("clone3", (435, 435), errno.ENOSYS),
    # Jobs share read-only files. By locking or watching one, a job could stall its neighbour or talk to it.
    Rule("flock", (73, 32), 0),
    *(Rule("fcntl", (72, 25), 0, (1, ALL_BITS, command)) for command in SETTING_LOCKS),
    *(Rule("fcntl", (72, 25), errno.EINVAL, (1, ALL_BITS, command)) for command in (F_SETLEASE, F_NOTIFY)),
    Rule("inotify_add_watch", (254, 27), errno.ENOSYS),
    Rule("fanotify_init", (300, 262), errno.ENOSYS),
)
# Memory that belongs to no process and no folder, which only a control group can count.
UNSEEN_MEMORY = (
    Rule("memfd_create", (319, 279), errno.ENOSYS),
    Rule("memfd_secret", (447, 447), errno.ENOSYS),
    Rule("shmget", (29, 194), errno.ENOSYS),
    Rule("semget", (64, 190), errno.ENOSYS),
    Rule("msgget", (68, 186), errno.ENOSYS),
)
X32_CALLS = 0x40000000

LOAD, AND, IF_EQUAL, IF_AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
NUMBER_OFFSET, ARCHITECTURE_OFFSET, ARGUMENTS_OFFSET = 0, 4, 16
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000


def program(*, has_cgroup: bool) -> bytes:
    if platform.machine() not in MACHINES:
        raise HarnessError(f"the sandbox supports {' and '.join(MACHINES)}, not {platform.machine()}")
    column = MACHINES.index(platform.machine())

    # Other calling conventions number the calls differently, so they are refused whole.
    code = [_step(LOAD, ARCHITECTURE_OFFSET), _step(IF_EQUAL, AUDIT_ARCHITECTURES[column], 1, 0), _fail(errno.ENOSYS)]
    code += [_step(LOAD, NUMBER_OFFSET), _step(IF_AT_LEAST, X32_CALLS, 0, 1), _fail(errno.ENOSYS)]
    for rule in RULES if has_cgroup else RULES + UNSEEN_MEMORY:
        body = [_fail(rule.answer)]
        if rule.when:
            index, mask, value = rule.when
            test = [_step(LOAD, ARGUMENTS_OFFSET + 8 * index), _step(AND, mask), _step(IF_EQUAL, value, 0, 1)]
            body = [*test, *body, _step(LOAD, NUMBER_OFFSET)]
        code += [_step(IF_EQUAL, rule.numbers[column], 0, len(body)), *body]
    return b"".join([*code, _step(RETURN, ALLOW)])


def profile() -> dict[str, object]:
    def entry(rule: Rule) -> dict[str, object]:
        tests = [dict(zip(("index", "value", "valueTwo"), rule.when, strict=True))] if rule.when else []
        conditions = [{"op": "SCMP_CMP_MASKED_EQ", **test} for test in tests]
        return {"names": [rule.call], "action": "SCMP_ACT_ERRNO", "errnoRet": rule.answer, "args": conditions}

    return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": list(map(entry, RULES))}


def _step(operation: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, value)


def _fail(number: int) -> bytes:
    return _step(RETURN, FAIL_WITH | number)
