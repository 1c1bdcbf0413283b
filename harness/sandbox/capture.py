"""Taking a job's log and files, within bounds."""

import errno
import os
import stat
from itertools import islice

from .job import Job

MOST_STRAYS = 3


class CappedLog:
    """Keeps the start and the end, where the cause of a failure usually is."""

    def __init__(self, limit: int) -> None:
        self.half = limit // 2
        self.head, self.tail = bytearray(), bytearray()
        self.total = 0

    def add(self, chunk: bytes) -> None:
        self.total += len(chunk)
        room = self.half - len(self.head)
        self.head += chunk[:room]
        self.tail += chunk[room:]
        del self.tail[: -self.half]

    def content(self) -> bytes:
        dropped = self.total - len(self.head) - len(self.tail)
        return bytes(self.head + (f"\n[{dropped:,} bytes left out]\n".encode() if dropped else b"") + self.tail)


def read_outputs(folder: int, job: Job) -> tuple[dict[str, bytes], dict[str, str], list[str]]:
    """The expected files, those refused with the reason, and strays. Every process of the job must be dead."""
    if os.fstat(folder).st_uid == os.geteuid():
        os.fchmod(folder, 0o700)  # the job may have locked us out
    files, refused = {}, {}
    remaining = job.limits.disk  # sparse files and hard links could add up to more than was ever stored
    for name in job.outputs:
        try:
            status = os.stat(name, dir_fd=folder, follow_symlinks=False)
            if not stat.S_ISREG(status.st_mode):
                refused[name] = "not a regular file"
            elif status.st_size > min(job.max_output_bytes, remaining):
                refused[name] = f"too large at {status.st_size:,} bytes"
            else:
                with os.fdopen(os.open(name, os.O_RDONLY | os.O_NOFOLLOW, dir_fd=folder), "rb") as file:
                    files[name] = file.read()
                remaining -= status.st_size
        except OSError as error:
            if error.errno == errno.EACCES:
                refused[name] = "not readable"
            elif error.errno != errno.ENOENT:
                raise
    expected = set(job.outputs)
    with os.scandir(folder) as children:
        strays = sorted(islice((child.name for child in children if child.name not in expected), MOST_STRAYS))
    return files, refused, strays
