"""A system-call filter for what namespaces leave open, as a classic BPF program and as an engine's profile."""

import errno
import platform
import struct

from ..errors import HarnessError

MACHINES = ("x86_64", "aarch64")
AUDIT_ARCHITECTURES = (0xC000003E, 0xC00000B7)
NUMBERS = {
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "ptrace": (101, 117),
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
    "clone3": (435, 435),
    "sched_setaffinity": (203, 122),
    "socket": (41, 198),
    "unshare": (272, 97),
    "clone": (56, 220),
}
ANSWERS = {
    # Keyrings are shared between sandboxes, and io_uring goes round this filter.
    "add_key": errno.ENOSYS,
    "request_key": errno.ENOSYS,
    "keyctl": errno.ENOSYS,
    "io_uring_setup": errno.ENOSYS,
    "ptrace": errno.EPERM,
    "bpf": errno.EPERM,
    "perf_event_open": errno.EPERM,
    "userfaultfd": errno.EPERM,
    "clone3": errno.ENOSYS,  # a filter can't read its flags; libc falls back to clone
    "sched_setaffinity": 0,  # "succeeds" and does nothing: the job keeps to its cores, and libraries don't complain
}
AF_VSOCK = 40  # reaches a virtual machine's host from any network namespace
CLONE_NEWUSER = 0x10000000  # would give capabilities back
X32_CALLS = 0x40000000

LOAD, IF_EQUAL, IF_AT_LEAST, IF_ANY_BIT, RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
NUMBER_OFFSET, ARCHITECTURE_OFFSET, FIRST_ARGUMENT_OFFSET = 0, 4, 16
ALLOW, FAIL_WITH = 0x7FFF0000, 0x00050000


def program() -> bytes:
    if platform.machine() not in MACHINES:
        raise HarnessError(f"the sandbox supports {' and '.join(MACHINES)}, not {platform.machine()}")
    column = MACHINES.index(platform.machine())

    # Other calling conventions number the calls differently, so they are refused whole.
    code = [_step(LOAD, ARCHITECTURE_OFFSET), _step(IF_EQUAL, AUDIT_ARCHITECTURES[column], 1, 0), _fail(errno.ENOSYS)]
    code += [_step(LOAD, NUMBER_OFFSET), _step(IF_AT_LEAST, X32_CALLS, 0, 1), _fail(errno.ENOSYS)]
    for call, answer in ANSWERS.items():
        code += [_step(IF_EQUAL, NUMBERS[call][column], 0, 1), _fail(answer)]
    by_argument = [
        ("socket", IF_EQUAL, AF_VSOCK),
        *((call, IF_ANY_BIT, CLONE_NEWUSER) for call in ("unshare", "clone")),
    ]
    for call, test, value in by_argument:
        code += [_step(IF_EQUAL, NUMBERS[call][column], 0, 4), _step(LOAD, FIRST_ARGUMENT_OFFSET)]
        code += [_step(test, value, 0, 1), _fail(errno.EPERM), _step(RETURN, ALLOW)]
    return b"".join([*code, _step(RETURN, ALLOW)])


def profile() -> dict[str, object]:
    def refuse(call: str, answer: int, *conditions: dict[str, object]) -> dict[str, object]:
        return {"names": [call], "action": "SCMP_ACT_ERRNO", "errnoRet": answer, "args": conditions}

    def masked(mask: int, value: int) -> dict[str, object]:
        return {"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": mask, "valueTwo": value}

    rules = [refuse(call, answer) for call, answer in ANSWERS.items()]
    rules += [refuse(call, errno.EPERM, masked(CLONE_NEWUSER, CLONE_NEWUSER)) for call in ("unshare", "clone")]
    rules += [refuse("socket", errno.EPERM, masked(0xFFFFFFFF, AF_VSOCK))]
    return {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}


def _step(operation: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, value)


def _fail(number: int) -> bytes:
    return _step(RETURN, FAIL_WITH | number)
