"""The members of a tar archive."""

import bz2
import gzip
import lzma
import math
import tarfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO, Any, cast

from ...common.errors import InvalidEntry
from ..contents import MAX_BYTES
from .member import Member, Metered

UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
HEADER_BYTES, LISTING_BYTES, PADDING_BYTES = 2**20, 2**28, 2**24
MOST_SHARED_KEYS = 64  # each member gets a copy of these


def tar_members(file: IO[bytes]) -> Iterator[Member]:
    """A member can be opened only until the next one is asked for."""
    start = file.read(8)
    file.seek(0)
    stream = next((unpack(file) for magic, unpack in UNPACKERS.items() if start.startswith(magic)), file)
    metered, headers_left = Metered(stream, HEADER_BYTES), float(LISTING_BYTES)
    archive = tarfile.TarFile(fileobj=cast(IO[bytes], metered))
    while info := archive.next():
        headers_left -= HEADER_BYTES - metered.allowance
        if headers_left < 0 or len(archive.pax_headers) > MOST_SHARED_KEYS or info.size < 0:
            raise tarfile.ReadError("its headers make no sense")
        if info.isdev():
            raise InvalidEntry(f"{info.name!r:.80} is a device or a pipe")
        metered.allowance, opener = math.inf, partial(archive.extractfile, info)
        if info.issym() or info.islnk():
            yield Member(info.name, "link" if info.issym() else "hard link", 0, info.linkname, opener)
        else:
            yield Member(info.name, "folder" if info.isdir() else "file", info.size, "", opener)
        if archive.offset > MAX_BYTES + 2 * LISTING_BYTES:  # a sparse member's stored size is not its stated one
            raise tarfile.ReadError("its headers make no sense")
        archive.members.clear()  # type: ignore[attr-defined]
        metered.allowance = HEADER_BYTES

    # tarfile takes a cut or a garbled header for the end, and stops short of the checksum that follows a stream.
    end = stream.read(PADDING_BYTES)
    if stream.tell() - len(end) < archive.offset + tarfile.BLOCKSIZE:
        is_whole = stream is not file
    else:
        is_whole = not end[: tarfile.BLOCKSIZE].strip(b"\0")
    if not is_whole:
        raise tarfile.ReadError("it has no proper end")
