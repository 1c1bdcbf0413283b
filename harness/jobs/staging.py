"""The copy of our library that jobs get, and the environment in which they find it."""

import compileall
import shlex
import sys
from pathlib import Path

from ..arena.settings import Limits
from ..common.files import open_to_all, place
from ..entries.layout import HUB_CACHE, PACKAGES
from ..runtime.library import library_files
from ..sandbox import gpus, host

MOUNT = "/opt/advarena"
THREAD_COUNTS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# The most that glibc would move these to by itself. Below that it hands each step's tensors back to the kernel, and
# the next step has to fault every page in again.
ALLOCATOR = f"glibc.malloc.mmap_threshold={2**25}:glibc.malloc.trim_threshold={2**26}"
# In a warm start, a wrapper's last command only tells the launcher what to run.
TELL = """test -z "$ADVARENA_TELL" || { printf '%s\\0' "$PWD" "$@" >"$ADVARENA_TELL"; exit; }"""


def stage(folder: Path) -> None:
    """Fill the folder that is mounted at MOUNT."""
    package = folder / "lib" / "advarena"
    for name, path in library_files().items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        place(package / name, path.read_bytes())
    place(package / "__init__.py", b"")  # a regular package, unlike the installed namespace, takes in no other parts
    compileall.compile_dir(package, ddir=f"{MOUNT}/lib/advarena", quiet=2)
    for compiled in package.rglob("*.pyc"):
        compiled.chmod(0o644)
    (folder / "bin").mkdir()
    python = f'#!/bin/sh\n{TELL}\nexec {shlex.quote(sys.executable)} "$@"\n'
    for name in ("python", "python3"):
        place(folder / "bin" / name, python.encode(), 0o755)
    (folder / "image-bin").mkdir()
    place(folder / "image-bin" / "python", b'#!/bin/sh\nexec python3 "$@"\n', 0o755)  # for images without the bare name
    open_to_all(folder)


def environment(limits: Limits, gpu: gpus.Gpu | None, *, in_image: bool = False) -> dict[str, str]:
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
        "GLIBC_TUNABLES": ALLOCATOR,
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": HUB_CACHE,
        **dict.fromkeys(THREAD_COUNTS, str(limits.cpus)),
        **(gpus.environment_of(gpu, in_image=in_image) if gpu else {}),
    }
