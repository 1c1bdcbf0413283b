"""A pack is one stored file with the PNGs of a batch: an uncompressed zip, named by source."""

import io
import zipfile
from collections.abc import Container, Iterable, Iterator

from .blobs import Blobs


def write_pack(blobs: Blobs, pngs: Iterable[tuple[int, bytes]]) -> str:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as pack:
        for source, png in pngs:
            pack.writestr(zipfile.ZipInfo(f"{source}.png"), png)  # ZipInfo's fixed date keeps the digest stable
    buffer.seek(0)
    return blobs.put_stream(buffer)


def read_pack(blobs: Blobs, digest: str, wanted: Container[int] | None = None) -> Iterator[tuple[int, bytes]]:
    with zipfile.ZipFile(io.BytesIO(blobs.read(digest))) as pack:
        for name in pack.namelist():
            source = int(name.removesuffix(".png"))
            if wanted is None or source in wanted:
                yield source, pack.read(name)
