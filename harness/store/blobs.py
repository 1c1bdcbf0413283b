"""Files named by the SHA-256 of their content."""

import hashlib
import io
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

CHUNK = 2**20


@dataclass(frozen=True)
class Blobs:
    """Safe to use from any thread. Without a scratch folder it works out digests and writes nothing."""

    root: Path
    scratch: Path | None

    def path(self, digest: str) -> Path:
        return self.root / digest[:2] / digest

    def has(self, digest: str) -> bool:
        return self.path(digest).is_file()

    def put(self, content: bytes) -> str:
        return self.put_stream(io.BytesIO(content))

    def put_stream(self, stream: IO[bytes]) -> str:
        hasher = hashlib.sha256()
        if self.scratch is None:
            while chunk := stream.read(CHUNK):
                hasher.update(chunk)
            return hasher.hexdigest()
        with tempfile.NamedTemporaryFile(dir=self.scratch, delete=False) as partial:
            while chunk := stream.read(CHUNK):
                hasher.update(chunk)
                partial.write(chunk)
        self.adopt(Path(partial.name), hasher.hexdigest())
        return hasher.hexdigest()

    def adopt(self, file: Path, digest: str) -> None:
        self.path(digest).parent.mkdir(parents=True, exist_ok=True)
        file.chmod(0o555)  # an entry's large files are these very files, and may be programs
        file.replace(self.path(digest))
