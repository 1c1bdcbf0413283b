"""Files named by the SHA-256 of their content."""

import hashlib
import io
import os
import shutil
import uuid
import zlib
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO

from ..common.errors import Damaged, HarnessError
from ..common.sizes import format_size

CHUNK = 2**20
SPARE_BYTES = 2**30
MODE = 0o555  # an entry's large files are these very files, and may be programs. A copy of the arena can lose it.


@dataclass(frozen=True)
class Blobs:
    """Safe to use from any thread. Without a scratch folder it works out digests and stores nothing."""

    root: Path
    scratch: Path | None
    trusts_stamps: bool = True

    def path(self, digest: str) -> Path:
        return self.root / digest[:2] / digest

    def has(self, digest: str) -> bool:
        """Whether it is there and whole. A file that has its stamp is taken at its word."""
        try:
            status = self.path(digest).stat()
            if not (self.trusts_stamps and status.st_mtime == _stamp(status.st_size) and status.st_mode & MODE == MODE):
                path = self.checked(digest)
                if self.scratch:
                    _mark(path)
        except OSError, Damaged:
            return False
        return True

    def checked(self, digest: str) -> Path:
        """Its path, once all of it has been read and found right."""
        with suppress(OSError), self.path(digest).open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() == digest:
                return self.path(digest)
        raise self._damaged(digest)

    def read(self, digest: str) -> bytes:
        with suppress(OSError):
            if hashlib.sha256(content := self.path(digest).read_bytes()).hexdigest() == digest:
                return content
        raise self._damaged(digest)

    def read_log(self, digest: str) -> str:
        """A lost log is no reason to run a job again, which could change its score."""
        try:
            return self.read(digest).decode(errors="replace")
        except Damaged:
            return "[the stored log is damaged or gone]"

    def put(self, content: bytes) -> str:
        return self.put_stream(io.BytesIO(content))

    def put_stream(self, stream: IO[bytes], most: int = 2**63) -> str:
        """Takes no more than `most` bytes, whatever the stream goes on to give."""
        hasher = hashlib.sha256()
        with ExitStack() as stack:
            partial = None
            if self.scratch:
                path = self.scratch / uuid.uuid4().hex
                stack.callback(path.unlink, missing_ok=True)  # on a full disk, the room is needed at once
                partial = stack.enter_context(path.open("xb"))
            while chunk := stream.read(min(CHUNK, most)):
                most -= len(chunk)
                hasher.update(chunk)
                if partial:
                    partial.write(chunk)
            if partial:
                partial.close()
                self.adopt(path, hasher.hexdigest())
        return hasher.hexdigest()

    def adopt(self, file: Path, digest: str) -> None:
        self.path(digest).parent.mkdir(parents=True, exist_ok=True)
        _mark(file)
        file.replace(self.path(digest))

    def require_room(self, size: int) -> None:
        """One large entry must not fill the disk that all the others need."""
        if self.scratch and size + min(size, SPARE_BYTES) > (free := shutil.disk_usage(self.scratch).free):
            raise HarnessError(f"no room to store {format_size(size)}: the arena's disk has {format_size(free)} free")

    def _damaged(self, digest: str) -> Damaged:
        with suppress(OSError):
            os.utime(self.path(digest), (0, 0))  # off with its stamp
        return Damaged(f"the stored file {self.path(digest)} is damaged or gone")


def _mark(file: Path) -> None:
    with suppress(OSError):  # another user's file is just checked each time
        file.chmod(MODE)
        os.utime(file, (_stamp(file.stat().st_size),) * 2)


def _stamp(size: int) -> int:
    """The time that a checked file is given. A write or a cut changes it, and so does a restart of the machine.

    So files need no fsync: after a power cut, each is read once more before it is believed.
    """
    return 10**9 + 2 * (zlib.crc32(b"%s %d" % (_boot(), size)) % 2**27)


@cache
def _boot() -> bytes:
    return Path("/proc/sys/kernel/random/boot_id").read_bytes()
