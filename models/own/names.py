"""How an own network is named: `FILE.py:CLASS`, with arguments and `+WEIGHTS` if need be, or a program's file."""

import re
from pathlib import Path

PREFIX = "own:"  # of its architecture, which `build` therefore never makes
IN_FILE = re.compile(r"(?P<file>.+?\.py)(:(?P<maker>[\w.]*(\(.*\))?))?", re.DOTALL)


def is_in_file(name: str) -> bool:
    return bool(IN_FILE.fullmatch(name))


def file_and_maker(name: str) -> tuple[Path, str]:
    """The second is empty for a program."""
    match = IN_FILE.fullmatch(name)
    return (Path(match["file"]).expanduser(), match["maker"] or "") if match else (Path(name), "")


def network_and_weights(name: str) -> tuple[str, str | None]:
    """A plus may also be part of a path or an argument."""
    splits = [(name[:at], name[at + 1 :]) for at, letter in enumerate(name) if letter == "+"]
    for network, weights in splits if not is_file(name) else ():
        if is_in_file(network) or is_file(network):
            return network, weights
    return name, None


def is_file(name: str) -> bool:
    try:
        return Path(name).is_file()
    except OSError:  # arguments can make it too long for a file's name
        return False
