"""The members of a zip archive."""

import bz2
import copy
import math
import os
import stat
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import IO, Any, cast

from ...common.errors import InvalidEntry
from ..contents import MAX_PATH_BYTES
from .member import Member, Metered

LISTING_BYTES = 2**25
ENCRYPTED, UTF_8_NAME = 0x1, 0x800
METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
DEFLATE_64 = 9


def zip_members(file: IO[bytes]) -> Iterator[Member]:
    metered = Metered(file, LISTING_BYTES)
    archive = zipfile.ZipFile(cast(IO[bytes], metered))
    metered.allowance = math.inf
    for info in archive.infolist():
        if info.flag_bits & ENCRYPTED:
            raise InvalidEntry("the archive needs a password")
        if info.compress_type not in METHODS:
            method = "Deflate64, as Windows does past 2G" if info.compress_type == DEFLATE_64 else "a rare method"
            raise InvalidEntry(f"the zip is packed with {method}; send a .tar.gz, or choose Deflate in 7-Zip")
        name, opener = _name(info), partial(_open, archive, info)
        if stat.S_ISLNK(info.external_attr >> 16):
            yield Member(name, "link", 0, os.fsdecode(opener().read(MAX_PATH_BYTES + 1)), opener)
        elif name.endswith("/"):
            yield Member(name, "folder", 0, "", opener)
        else:
            yield Member(name, "file", info.file_size, "", opener)


def _name(info: zipfile.ZipInfo) -> str:
    name = info.orig_filename
    if not info.flag_bits & UTF_8_NAME:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")  # as some Windows tools write it


def _open(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Any:
    """Except under Deflate, zipfile unpacks all that it reads at once, and a few bytes can stand for gigabytes."""
    if info.compress_type == zipfile.ZIP_BZIP2:  # bzip2 has checksums of its own
        packed = copy.copy(info)
        packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
        del packed.CRC
        return bz2.open(archive.open(packed))
    return _Sipping(archive.open(info)) if info.compress_type == zipfile.ZIP_LZMA else archive.open(info)


class _Sipping:
    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream

    def read(self, size: int) -> bytes:
        return self.stream.read(min(size, 4096))
