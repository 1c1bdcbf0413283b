"""Reading an entry that is a zip or tar archive. Members go straight into the store; nothing is unpacked by name."""

import errno
import lzma
import os
import stat
import tarfile
import time
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import IO, Literal

from ..errors import InvalidEntry
from ..files import is_clutter, signature
from ..store import Blobs, Store
from .contents import IGNORED, MAX_PATH_BYTES, Budget, Contents
from .folders import open_unchanged, remember_if_settled

DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, ValueError)


@dataclass(frozen=True)
class Member:
    name: str
    type: Literal["file", "folder", "link", "hard link"]
    size: int
    target: str
    open: Callable[[], IO[bytes] | None]


def read_archive(path: Path, store: Store) -> Contents:
    status = path.lstat()
    known = store.recall(str(path), signature(status))
    if isinstance(known, dict) and all(map(store.blobs.has, known["files"].values())):
        return Contents(**known)
    if not stat.S_ISREG(status.st_mode):
        raise InvalidEntry("it is not a regular file")

    read_at = time.time_ns()
    with os.fdopen(open_unchanged(path, status), "rb") as file:
        try:
            members = _zip_members(file) if path.suffix.lower() == ".zip" else _tar_members(file)
            contents = _unwrap(_keep(members, store.blobs))
        except (*DAMAGE, OSError) as error:
            if getattr(error, "errno", None) not in (
                None,
                errno.EINVAL,
            ):  # a full disk is ours; a bad seek is the archive's
                raise
            cause = str(error).partition("\n")[0].rstrip(":")
            raise InvalidEntry(f"the archive is damaged or incomplete: {cause}") from error
    remember_if_settled(store, path, status, read_at, asdict(contents))
    return contents


def _zip_members(file: IO[bytes]) -> Iterator[Member]:
    archive = zipfile.ZipFile(file)
    for info in archive.infolist():
        if info.flag_bits & 1:
            raise InvalidEntry("the archive needs a password")
        name = info.filename.replace("\\", "/")  # as some Windows tools write it
        opener = partial(archive.open, info)
        if stat.S_ISLNK(info.external_attr >> 16):
            yield Member(name, "link", 0, os.fsdecode(opener().read(MAX_PATH_BYTES + 1)), opener)
        else:
            yield Member(name, "folder" if name.endswith("/") else "file", info.file_size, "", opener)


def _tar_members(file: IO[bytes]) -> Iterator[Member]:
    archive = tarfile.open(fileobj=file)  # noqa: SIM115 - members are read later, and the caller closes the file
    for info in archive:
        if info.isdev():
            raise InvalidEntry(f"{info.name!r} is a device or a pipe")
        opener = partial(archive.extractfile, info)
        if info.issym() or info.islnk():
            yield Member(info.name, "link" if info.issym() else "hard link", 0, info.linkname, opener)
        else:
            yield Member(info.name, "folder" if info.isdir() else "file", info.size, "", opener)


def _keep(members: Iterator[Member], blobs: Blobs) -> Contents:
    budget, wanted = Budget(), []
    for member in members:
        budget.admit(member.name, member.size)
        name = _relative(member.name)
        if name and IGNORED.isdisjoint(name.split("/")):
            wanted.append((name, member))

    contents = Contents()
    for name, member in wanted:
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
        elif stream := member.open():
            contents.files[name] = blobs.put_stream(stream)
    return contents


def _relative(name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if name.startswith("/") or ".." in parts:
        raise InvalidEntry(f"the archive member {name!r} lies outside the entry's folder")
    return "/".join(parts)


def _unwrap(contents: Contents) -> Contents:
    """People archive the folder as often as what is in it."""
    while True:
        tops = {top for path in contents.files if not is_clutter(top := path.split("/")[0])}
        if len(tops) != 1 or not tops.isdisjoint(contents.files):
            return contents
        contents = contents.inside(tops.pop())
