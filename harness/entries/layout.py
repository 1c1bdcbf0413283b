"""An entry laid out on disk for its jobs, and the command that starts it."""

import errno
import os
import re
import shutil
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ..common.files import open_to_all, place
from ..store import Blobs
from .entry import Entry
from .preloading import own_modules, preloadable

MOUNT = "/entry"
HUB_CACHE = f"{MOUNT}/hub"
PACKAGES = f"{MOUNT}/packages"
# Each job gets a writable copy of this much. Larger files are links to one read-only copy.
COPIED_BYTES = 16 * 2**20
PAGE = 4096
# A file has 65,000 names at most, and an entry can hold more that are alike. Some file systems allow only one.
NO_HARD_LINK = (errno.EMLINK, errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS, errno.EXDEV)


@dataclass(frozen=True)
class Layout:
    code: Path  # to be copied to /code
    shared: Path  # to be mounted read-only at MOUNT
    command: list[str]
    preload: tuple[str, ...]
    may_start_warm: bool
    own_modules: frozenset[str]


def lay_out(entry: Entry, blobs: Blobs, folder: Path) -> Layout:
    code, shared = folder / "code", folder / "shared"
    for path in (code, shared, *(code / name for name in entry.contents.folders)):
        path.mkdir(parents=True, exist_ok=True)

    checked = cache(blobs.checked)
    sizes = {name: checked(digest).stat().st_size for name, digest in entry.contents.files.items()}
    copied = 0
    # Code goes first, since Python looks for a script's modules beside its real path.
    for name in sorted(
        sizes, key=lambda name: (not name.endswith((".py", ".sh", entry.entry_point)), sizes[name], name)
    ):
        blob = checked(entry.contents.files[name])
        (code / name).parent.mkdir(parents=True, exist_ok=True)
        copied += max(sizes[name], PAGE)
        if copied <= COPIED_BYTES:
            is_script = name == entry.entry_point or name.lower().endswith(".sh")
            place(code / name, _with_unix_line_ends(blob.read_bytes(), is_script=is_script), 0o755)
        else:
            _hard_link(blob, shared / "files" / name)
            (code / name).symlink_to(f"{MOUNT}/files/{name}")
    for name in entry.contents.links.keys() - set(entry.contents.escaping_links()):
        (code / name).parent.mkdir(parents=True, exist_ok=True)
        (code / name).symlink_to(entry.contents.links[name])

    for name, digest in entry.packages.items():
        _hard_link(checked(digest), shared / "packages" / name)
    for model in entry.weights:  # in the layout of the hub client's cache, where it looks when it is offline
        home = shared / "hub" / f"models--{model.repository.replace('/', '--')}"
        for name, digest in model.files.items():
            _hard_link(checked(digest), home / "snapshots" / model.revision / name)
        (home / "refs").mkdir(exist_ok=True)
        place(home / "refs" / "main", model.revision.encode())

    open_to_all(folder)
    with blobs.path(entry.contents.files[entry.entry_point]).open("rb") as script:
        command = _command(entry.entry_point, script.readline(256))
    return Layout(code, shared, command, *preloadable(entry, blobs), own_modules(entry))


def _command(entry_point: str, first_line: bytes) -> list[str]:
    script = f"./{entry_point}"
    if entry_point.lower().endswith(".py"):
        return ["python", script]
    if first_line.startswith(b"\x7fELF"):
        return [script]
    first_line = _with_unix_line_ends(first_line.partition(b"\0")[0], is_script=True)
    interpreter = os.fsdecode(first_line[2:]).strip().split(maxsplit=1) if first_line.startswith(b"#!") else []
    # The path is one from the author's machine.
    if interpreter and (usual := re.fullmatch(r"(python3?|bash|sh|env)(\.\d+)?", Path(interpreter[0]).name)):
        interpreter[0] = usual[1]
    return [*(interpreter or ["bash"]), script]


def _with_unix_line_ends(content: bytes, *, is_script: bool) -> bytes:
    """Linux can't run a script as Windows saves it."""
    text = content.removeprefix(b"\xef\xbb\xbf")
    if (is_script or text.startswith(b"#!")) and b"\0" not in text:
        return text.replace(b"\r\n", b"\n")
    return content


def _hard_link(blob: Path, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        path.hardlink_to(blob)
    except FileExistsError:  # one model under two names
        pass
    except OSError as error:
        if error.errno not in NO_HARD_LINK:
            raise
        shutil.copy2(blob, path)
