"""The system calls that a job may make, as a program for the kernel and as an engine's profile.

All that is allowed here is allowed by Docker's and Podman's own filters too, since ours takes their place.
"""

import errno
import os
import socket
from functools import cache
from typing import NamedTuple

from ..common.errors import HarnessError
from . import kernel

FILES = """
    access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat faccessat2 fadvise64
    fallocate fchdir fchmod fchmodat fchown fchownat fdatasync fgetxattr flistxattr fremovexattr fsetxattr fstat fstatfs
    fsync ftruncate futimesat getcwd getdents getdents64 getxattr ioctl lchown lgetxattr link linkat listxattr
    llistxattr lremovexattr lseek lsetxattr lstat mkdir mkdirat mknod mknodat newfstatat open openat openat2 pipe pipe2
    pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv removexattr rename
    renameat renameat2 rmdir sendfile setxattr splice stat statfs statx symlink symlinkat sync sync_file_range syncfs
    tee truncate umask unlink unlinkat utime utimensat utimes write writev
"""
MEMORY = """
    brk madvise membarrier mincore mlock mlock2 mlockall mmap mprotect mremap msync munlock munlockall munmap
    pkey_alloc pkey_free pkey_mprotect msgctl msgrcv msgsnd semctl semop semtimedop shmat shmctl shmdt
"""
PROCESSES = """
    arch_prctl capget capset execve execveat exit exit_group fork futex get_robust_list getcpu getegid geteuid getgid
    getgroups getpgid getpgrp getpid getppid getpriority getrandom getresgid getresuid getrlimit getrusage getsid gettid
    getuid ioprio_get ioprio_set pidfd_open prctl prlimit64 rseq sched_get_priority_max sched_get_priority_min
    sched_getaffinity sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval sched_setattr sched_setparam
    sched_setscheduler sched_yield seccomp set_robust_list set_tid_address setfsgid setfsuid setgid setgroups setpgid
    setpriority setregid setresgid setresuid setreuid setrlimit setsid setuid sysinfo times uname vfork wait4 waitid
"""
SIGNALS_AND_TIME = """
    alarm clock_getres clock_gettime clock_nanosleep getitimer gettimeofday kill nanosleep pause pidfd_send_signal
    restart_syscall rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn rt_sigsuspend rt_sigtimedwait
    rt_tgsigqueueinfo setitimer sigaltstack signalfd signalfd4 tgkill time timer_create timer_delete timer_getoverrun
    timer_gettime timer_settime timerfd_create timerfd_gettime timerfd_settime tkill
"""
SOCKETS_AND_WAITING = """
    accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg recvmsg sendmmsg sendmsg
    sendto setsockopt shutdown socketpair epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait
    eventfd eventfd2 inotify_init inotify_init1 inotify_rm_watch io_cancel io_destroy io_getevents io_setup io_submit
    poll ppoll pselect6 select
"""
# Memory that belongs to no process and no folder, which only a control group can count.
UNSEEN_MEMORY = frozenset({"memfd_create", "shmget", "semget", "msgget"})

ALL_BITS, NEW_NAMESPACES = 0xFFFFFFFF, 0x7E020000
PLAIN_FCNTL = (0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 15, 16, 36, 1025, 1030, 1031, 1032, 1033, 1034)
SETTING_LOCKS, F_SETLEASE, F_NOTIFY = (6, 7, 37, 38), 1024, 1026


class Rule(NamedTuple):
    call: str
    answer: int | None = None  # an errno in place of the call; with 0 it "succeeds", so libraries don't complain
    when: tuple[tuple[int, int, int], ...] = ()  # each an argument's index, a mask, and the value under that mask


# Any other call gets ENOSYS, as on a kernel that lacks it, so libraries fall back to an older one.
RULES = (
    *map(Rule, f"{FILES} {MEMORY} {PROCESSES} {SIGNALS_AND_TIME} {SOCKETS_AND_WAITING}".split()),
    *map(Rule, sorted(UNSEEN_MEMORY)),
    Rule("sched_setaffinity", 0),
    # A new user namespace would give capabilities back. No filter can read clone3's flags, so that one is left out.
    Rule("clone", None, ((0, NEW_NAMESPACES, 0),)),
    *(Rule("socket", None, ((0, ALL_BITS, int(kind)),)) for kind in (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6)),
    Rule("socket", None, ((0, ALL_BITS, int(socket.AF_NETLINK)), (2, ALL_BITS, socket.NETLINK_ROUTE))),
    Rule("socket", errno.EPERM, ((0, ALL_BITS, 40),)),  # AF_VSOCK reaches a virtual machine's host from any namespace
    # Jobs share read-only files. By locking or watching one, a job could stall its neighbour or talk to it.
    Rule("flock", 0),
    *(Rule("fcntl", None, ((1, ALL_BITS, command),)) for command in PLAIN_FCNTL),
    *(Rule("fcntl", 0, ((1, ALL_BITS, command),)) for command in SETTING_LOCKS),
    *(Rule("fcntl", errno.EINVAL, ((1, ALL_BITS, command),)) for command in (F_SETLEASE, F_NOTIFY)),
)


@cache
def program(without: frozenset[str]) -> bytes:
    try:
        import pyseccomp as library
    except RuntimeError as error:
        raise HarnessError("the sandbox needs libseccomp. Run: sudo apt-get install libseccomp2") from error

    calls = library.SyscallFilter(library.ERRNO(errno.ENOSYS))
    calls.set_attr(library.Attr.ACT_BADARCH, library.ERRNO(errno.ENOSYS))
    calls.set_attr(library.Attr.CTL_OPTIMIZE, 2)  # a tree, which the kernel loads sooner than a list
    for rule in RULES:
        # A name that this architecture lacks has a negative number.
        if rule.call not in without and (number := library.resolve_syscall(library.Arch.NATIVE, rule.call)) >= 0:
            tests = (library.Arg(index, library.MASKED_EQ, mask, value) for index, mask, value in rule.when)
            calls.add_rule(library.ALLOW if rule.answer is None else library.ERRNO(rule.answer), number, *tests)
    with os.fdopen(kernel.file_in_memory(b""), "rb") as file:
        calls.export_bpf(file)
        return os.pread(file.fileno(), 2**16, 0)


def profile() -> dict[str, object]:
    def entry(rule: Rule) -> dict[str, object]:
        tests = [dict(zip(("index", "value", "valueTwo"), test, strict=True)) for test in rule.when]
        action = {"action": "SCMP_ACT_ERRNO", "errnoRet": rule.answer}
        return {"names": [rule.call], "args": [{"op": "SCMP_CMP_MASKED_EQ", **test} for test in tests]} | (
            {"action": "SCMP_ACT_ALLOW"} if rule.answer is None else action
        )

    # An old Docker answers EPERM whatever the default, and then libc would not fall back from clone3.
    rules = map(entry, (*RULES, Rule("clone3", errno.ENOSYS)))
    return {"defaultAction": "SCMP_ACT_ERRNO", "defaultErrnoRet": errno.ENOSYS, "syscalls": list(rules)}
