"""Measuring a running job from outside, through descriptors of its folders."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

INODE_BYTES = 1024  # roughly what the kernel spends on a file, so that empty ones aren't free


def stored_bytes(folders: Iterable[int]) -> int:
    return sum(
        (use.f_blocks - use.f_bfree) * use.f_frsize + (use.f_files - use.f_ffree) * INODE_BYTES
        for use in map(os.fstatvfs, folders)
    )


def processes_exceed(proc: int, allowed: int) -> bool:
    """Whether the processes in the job's /proc hold more than `allowed` bytes of their own."""
    root = Path(f"/proc/self/fd/{proc}")
    pids = [path for path in root.iterdir() if path.name.isdigit()]
    quick = {pid: _reported_bytes(pid, "status", "RssAnon|RssShmem|VmSwap") or 0 for pid in pids}
    if sum(quick.values()) <= allowed:
        return False
    # Pages that forked workers share were counted once for each of them. Counting them fairly is slower.
    fair = {pid: _reported_bytes(pid, "smaps_rollup", "Pss_Anon|SwapPss") for pid in pids}
    return (
        sum(quick[pid] if size is None else size + _nameless_shared_bytes(pid) for pid, size in fair.items()) > allowed
    )


def nameless_file_bytes(proc: int) -> int:
    """What the job's processes hold open of the files that memfd_create makes."""
    sizes = {}
    with suppress(OSError):  # a process has ended meanwhile
        for link in Path(f"/proc/self/fd/{proc}").glob("[0-9]*/fd/*"):
            with suppress(OSError):
                if str(link.readlink()).startswith("/memfd:"):
                    status = link.stat()
                    sizes[status.st_ino] = 512 * status.st_blocks
    return sum(sizes.values())


def kills_for_memory() -> int:
    """How many processes the kernel has ended for lack of memory, on the whole machine."""
    return sum(map(int, re.findall(r"^oom_kill (\d+)", Path("/proc/vmstat").read_text(), re.MULTILINE)))


def _nameless_shared_bytes(pid: Path) -> int:
    """Shared memory that is no file in one of the job's folders, where it would be counted already."""
    if not _reported_bytes(pid, "status", "RssShmem"):
        return 0
    try:
        sizes = re.findall(rb" /dev/zero \(deleted\)\n(?:.*\n)*?Pss: +(\d+)", (pid / "smaps").read_bytes())
    except OSError:
        return 0
    return 1024 * sum(map(int, sizes))


def _reported_bytes(pid: Path, file: str, fields: str) -> int | None:
    try:
        sizes = re.findall(rf"^(?:{fields}):\s+(\d+) kB".encode(), (pid / file).read_bytes(), re.MULTILINE)
    except FileNotFoundError, ProcessLookupError:
        return 0
    except PermissionError:
        return None
    return 1024 * sum(map(int, sizes)) if sizes else None
