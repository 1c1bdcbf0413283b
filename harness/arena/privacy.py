"""The folders of an arena that only its owner may enter, since they hold labels, images or logs."""

from contextlib import suppress
from pathlib import Path

from ..common.files import is_open_to_others, make_private_folder

SITES = ("report", "teams/*")
PATTERNS = (".arena", ".toolkit", *(f"{top}/{site}" for top in ("results", "results/rounds/*") for site in SITES))


def exposed_folders(root: Path) -> list[Path]:
    return [path for pattern in PATTERNS for path in root.glob(pattern) if path.is_dir() and is_open_to_others(path)]


def close_private_folders(root: Path) -> None:
    """A copy, or an archive without modes, leaves them open. One that isn't ours to change can still be read."""
    for folder in exposed_folders(root):
        with suppress(OSError):
            make_private_folder(folder)
