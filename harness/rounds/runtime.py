"""What entries run on: this Python, its packages, and a staged copy of our library."""

import compileall
import hashlib
import shlex
import sys
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from ..entries.layout import HUB_CACHE, PACKAGES
from ..files import open_to_all, place, signature
from ..hashing import digest
from ..sandbox import host
from ..settings import Limits

MOUNT = "/opt/advarena"
# An allow-list: the submissions package also holds the baselines and, in a checkout, the dropped entries.
STAGED = {
    "models": ("**/*.py", "weights/*/*.safetensors"),
    "attacks": ("**/*.py",),
    "defenses": ("**/*.py",),
    "submissions": ("__init__.py", "kit.py", "slim.py"),
}
THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")


def package_folder(name: str) -> Path:
    """Found without importing it, which could import torch."""
    spec = find_spec(f"advarena.{name}")
    assert spec and spec.origin
    return Path(spec.origin).parent


def runtime_digest() -> str:
    """Any installed package can change what an entry does, so all of their versions count."""
    return digest(sys.version, host.installed_packages(), library_digest())


def library_digest() -> str:
    return digest({name: _file_digest(path, signature(path.stat())) for name, path in _library_files().items()})


@cache
def _file_digest(path: Path, state: str) -> str:
    """A cluster's worker asks before each job."""
    return hashlib.sha256(path.read_bytes()).hexdigest()


def stage(folder: Path) -> None:
    """Fill the folder that is mounted at MOUNT."""
    package = folder / "lib" / "advarena"
    for name, path in _library_files().items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        place(package / name, path.read_bytes())
    place(package / "__init__.py", b"")  # a regular package, unlike the installed namespace, takes in no other parts
    compileall.compile_dir(package, ddir=f"{MOUNT}/lib/advarena", quiet=2)
    for compiled in package.rglob("*.pyc"):
        compiled.chmod(0o644)
    (folder / "bin").mkdir()
    for name in ("python", "python3"):
        place(folder / "bin" / name, f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$@"\n'.encode(), 0o755)
    (folder / "image-bin").mkdir()
    place(folder / "image-bin" / "python", b'#!/bin/sh\nexec python3 "$@"\n', 0o755)  # for images without the bare name
    open_to_all(folder)


def environment(limits: Limits, *, in_image: bool = False) -> dict[str, str]:
    """Nothing is inherited from the organiser's. In an image, the search paths come after its own."""
    programs = f"{MOUNT}/bin:{PACKAGES}/bin:{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin"
    return {
        "PATH": f"{MOUNT}/image-bin:/tmp/.local/bin" if in_image else programs,
        "HOME": "/tmp",
        "USER": "entrant",
        "LANG": "C.UTF-8",
        "PYTHONPATH": ":".join([f"{MOUNT}/lib", PACKAGES, *map(str, () if in_image else host.extra_site_folders())]),
        "PYTHONUNBUFFERED": "1",  # so that a job that is killed has its log
        "PYTHONHASHSEED": "0",  # a warm start could not draw a new one
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": HUB_CACHE,
        **dict.fromkeys(THREAD_COUNTS, str(limits.cpus)),
    }


def _library_files() -> dict[str, Path]:
    files: dict[str, Path] = {}
    for package, patterns in STAGED.items():
        folder = package_folder(package)
        files |= {
            f"{package}/{path.relative_to(folder)}": path for pattern in patterns for path in folder.glob(pattern)
        }
    return files
