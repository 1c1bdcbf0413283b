"""Safetensors. Only the header changes, so the bytes are streamed, whatever their dtype, and no framework is needed."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

import safetensors

from ...harness.common.errors import ArenaError
from .formats import OneFile, Variable

METADATA = "__metadata__"
CHUNK = 2**22


class SafetensorsFile(OneFile):
    def __init__(self, path: Path) -> None:
        try:
            safetensors.safe_open(path, "numpy")  # checks the header against the file
        except safetensors.SafetensorError as error:
            raise ArenaError(f"{path} is damaged: {error}") from error
        with path.open("rb") as file:
            self.header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
            self.path, self.start, self.metadata = path, file.tell(), self.header.pop(METADATA, None)
        self.variables = {name: Variable(item["dtype"], tuple(item["shape"])) for name, item in self.header.items()}

    def fingerprints(self) -> dict[str, bytes]:
        hashers = {name: hashlib.sha256() for name in self.variables}
        for name, hasher in hashers.items():
            for chunk in self._chunks(name):
                hasher.update(chunk)
        return {name: hasher.digest() for name, hasher in hashers.items()}

    def write(self, renamed: dict[str, str], path: Path, replacing: list[Path]) -> None:
        order = sorted(renamed, key=lambda name: self.header[name]["data_offsets"])  # which keeps them aligned
        header, position = {METADATA: self.metadata} if self.metadata else {}, 0
        for name in order:
            start, stop = self.header[name]["data_offsets"]
            header[renamed[name]] = self.header[name] | {
                "data_offsets": [position, position := position + stop - start]
            }
        text = json.dumps(header, separators=(",", ":")).encode()
        text += b" " * (-len(text) % 8)
        with path.open("wb") as file:
            file.write(len(text).to_bytes(8, "little") + text)
            file.writelines(chunk for name in order for chunk in self._chunks(name))

    def _chunks(self, name: str) -> Iterator[bytes]:
        start, stop = self.header[name]["data_offsets"]
        with self.path.open("rb") as file:
            file.seek(self.start + start)
            for position in range(start, stop, CHUNK):
                yield file.read(min(CHUNK, stop - position))
