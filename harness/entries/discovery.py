"""Finding the entries in a drop folder."""

import errno
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import ArenaError
from ..common.files import is_clutter
from ..common.text import printable

METADATA = "metadata.json"
BASELINES = "baselines"
ARCHIVE_SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tbz", ".tar.xz", ".txz")
UNSUPPORTED_SUFFIXES = (".rar", ".7z", ".zipx", ".tar.zst", ".tzst", ".tar.lz", ".tar.lz4", ".dmg", ".iso")
CODE_SUFFIXES = (".py", ".ipynb", ".sh", ".json", ".json.txt")
MAX_DEPTH = 16


@dataclass(frozen=True)
class Found:
    path: Path
    name: str
    team: str
    problem: str | None = None


def discover(submissions: Path) -> list[Found]:
    """Every entry, and everything that was probably meant as one, so that nothing is passed over in silence."""
    if not submissions.is_dir():
        raise ArenaError(f"the submissions folder {submissions} is missing")
    found = []
    for path, problem in _search(submissions, depth=0):
        parts = [printable(part.replace("\\", "\\\\")) for part in path.relative_to(submissions).parts]
        name = "/".join(parts)
        team = name if parts[0] == BASELINES else parts[0]
        found.append(Found(path, name, without_suffix(team) if len(parts) == 1 and path.is_file() else team, problem))
    return found


def without_suffix(name: str) -> str:
    return next((name[: -len(suffix)] for suffix in ARCHIVE_SUFFIXES if name.lower().endswith(suffix)), name)


def _search_safely(folder: Path, depth: int) -> list[tuple[Path, str | None]]:
    """Whatever one team's folder is like, the others are still found."""
    try:
        return _search(folder, depth)
    except FileNotFoundError, NotADirectoryError:  # it was moved away just now
        return []
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.ENAMETOOLONG):
            raise
        return [(folder, f"the organiser's account can't read this folder: {error.strerror}")]


def _search(folder: Path, depth: int) -> list[tuple[Path, str | None]]:
    if depth > MAX_DEPTH:
        return [(folder, f"it lies more than {MAX_DEPTH} folders deep")]
    # Unlike a path, an entry of the listing knows its kind even where we can't look at it.
    with os.scandir(folder) as listing:
        kinds = {Path(child): child for child in listing if not is_clutter(child.name)}
    children = sorted(kinds)
    if depth and any(path.name.lower() == METADATA for path in children):
        return [(folder, None)]  # and no deeper: real entries hold vendored copies of other entries

    found: list[tuple[Path, str | None]] = []
    for path in children:
        if kinds[path].is_symlink():  # it could point at a rival's entry, or at the labels
            found.append((path, "it is a symbolic link, which is never followed; put the entry itself there"))
        elif kinds[path].is_dir():
            found += _search_safely(path, depth + 1)
        elif path.name.lower().endswith(ARCHIVE_SUFFIXES):
            found.append((path, None))
        elif path.name.lower().endswith(UNSUPPORTED_SUFFIXES):
            found.append((path, f"this kind of archive is not read; use one of {', '.join(ARCHIVE_SUFFIXES)}"))
    has_code = any(path.name.lower().endswith(CODE_SUFFIXES) for path in children)
    if depth and has_code and all(problem for _, problem in found):
        return [(folder, f"it has no {METADATA}{hint_at_metadata(path.name for path in children)}")]
    return found


def hint_at_metadata(names: Iterable[str]) -> str:
    alike = min((name for name in names if re.search(r"meta.?data.*\.js|^meta\.json", name.lower())), default=None)
    return f"; rename {alike}" if alike else ""
