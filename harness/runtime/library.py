"""The files of advarena that entries can import."""

import hashlib
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ..common.files import signature
from ..common.hashing import digest

# An allow-list: the submissions package also holds the baselines and, in a checkout, the dropped entries.
OFFERED = {
    "models": ("**/*.py", "weights/*/*.safetensors"),
    "attacks": ("**/*.py",),
    "defenses": ("**/*.py",),
    "submissions": ("__init__.py", "kit.py", "returned.py", "slim.py"),
}


def package_folder(name: str) -> Path:
    """Found without importing it, which could import torch."""
    spec = find_spec(f"advarena.{name}")
    assert spec and spec.origin
    return Path(spec.origin).parent


def library_files() -> dict[str, Path]:
    files: dict[str, Path] = {}
    for package, patterns in OFFERED.items():
        folder = package_folder(package)
        files |= {
            f"{package}/{path.relative_to(folder)}": path for pattern in patterns for path in folder.glob(pattern)
        }
    return files


def library_digest() -> str:
    return digest({name: _file_digest(path, signature(path.stat())) for name, path in library_files().items()})


@cache
def _file_digest(path: Path, state: str) -> str:
    """A cluster's worker asks before each job."""
    return hashlib.sha256(path.read_bytes()).hexdigest()
