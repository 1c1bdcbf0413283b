"""From an archive's members to an entry's contents. They go straight into the store; nothing is unpacked by name."""

import errno
import lzma
import os
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import IO, Any

from ...common.errors import InvalidEntry
from ...common.files import is_clutter, signature
from ...store import Blobs, Store
from ..contents import IGNORED, MAX_PATH_BYTES, Budget, Contents
from ..discovery import METADATA
from ..folders import open_unchanged, remember_if_settled
from .member import Member
from .tars import UNPACKERS, tar_members
from .zips import zip_members

DAMAGE = (
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
    EOFError,
    RuntimeError,
    ValueError,
    OverflowError,
    IndexError,
)
READER = 2  # what an earlier version made of an archive is not recalled


def read_archive(path: Path, store: Store) -> Contents:
    """A refusal is remembered too, since finding that an archive is too large can mean unpacking that much."""
    status, subject = path.lstat(), f"archive {READER} {path}"
    known: dict[str, Any] | None = store.recall(subject, signature(status))
    if known is None or not store.holds(known.get("files", {}).values()):
        if not stat.S_ISREG(status.st_mode):
            raise InvalidEntry("it is not a regular file")
        read_at = time.time_ns()
        with os.fdopen(open_unchanged(path, status), "rb") as file:
            try:
                known = asdict(_unwrap(_read(file, path.suffix.lower(), store.blobs)))
            except InvalidEntry as error:
                known = {"refusal": str(error)}
        remember_if_settled(store, subject, path, status, read_at, known)
    if "refusal" in known:
        raise InvalidEntry(known["refusal"])
    return Contents(**known)


def _read(file: IO[bytes], suffix: str, blobs: Blobs) -> Contents:
    # By content, not by name: `tar -cf entry.zip` is an easy slip.
    head = file.read(tarfile.BLOCKSIZE)
    is_tar = head[257:262] == b"ustar" or head.startswith(tuple(UNPACKERS))
    reader = zip_members if not is_tar and (head.startswith(b"PK") or suffix == ".zip") else tar_members

    def members() -> Iterator[Member]:
        file.seek(0)
        return reader(file)

    try:
        blobs.require_room(_measure(members()))
        return _keep(members(), blobs)
    except (*DAMAGE, OSError) as error:
        if getattr(error, "errno", None) not in (None, errno.EINVAL):  # a full disk is ours; a bad seek the archive's
            raise
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InvalidEntry(f"the archive is damaged or incomplete: {cause:.200}") from error


def _measure(members: Iterator[Member]) -> int:
    """The bytes that it takes, with nothing written yet."""
    budget = Budget()
    sizes: dict[str, int] = {}
    for member in members:
        size = sizes.get(_relative(member.target), 0) if member.type == "hard link" else member.size
        budget.admit(member.name, size)
        sizes[_relative(member.name)] = size
    return budget.bytes


def _keep(members: Iterator[Member], blobs: Blobs) -> Contents:
    contents, budget = Contents(), Budget()
    for member in members:
        budget.admit(member.name, member.size)  # again, in case the file was changed after it was measured
        name = _relative(member.name)
        if not name or not IGNORED.isdisjoint(name.split("/")) or name.rpartition("/")[2].startswith("._"):
            continue
        if member.type == "folder":
            contents.folders.append(name)
        elif member.type == "link":
            if not 0 < len(os.fsencode(member.target)) <= MAX_PATH_BYTES or "\0" in member.target:
                raise InvalidEntry(f"the link {name!r} has no usable target")
            contents.links[name] = member.target
        elif member.type == "hard link":
            if _relative(member.target) not in contents.files:
                raise InvalidEntry(f"{name!r} is a hard link to a file that the archive lacks")
            contents.files[name] = contents.files[_relative(member.target)]
        else:
            contents.files[name] = blobs.put_stream(stream := member.open(), member.size)
            if stream.read(1):
                raise InvalidEntry(f"{name!r} is larger than the archive says")
    return contents


def _relative(name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts:
        raise InvalidEntry(f"the archive member {name!r:.200} lies outside the entry's folder")
    return "/".join(parts)


def _unwrap(contents: Contents) -> Contents:
    """People archive the folder as often as what is in it, and some put a report beside it."""
    marks = (path.rpartition("/") for path in contents.files)
    homes = [home for home, _, name in marks if name.lower() == METADATA and not any(map(is_clutter, home.split("/")))]
    top = min(homes, key=len, default="")
    return contents.inside(top) if top and all(f"{home}/".startswith(f"{top}/") for home in homes) else contents
