"""Under cgroup v2 each group has one manager. We make groups only below our own, and only if that was left to us."""

import errno
import os
import subprocess
from contextlib import suppress
from pathlib import Path

LEAF = "advarena.harness"
SYSTEMD = Path("/run/systemd/system")
CONTROLLERS = ("memory", "pids")
TRIES = 10


def delegated_group(own: Path) -> Path | None:
    """Our group, made ready for limited groups below it."""
    group = own.parent if own.name == LEAF else own  # an earlier run has moved us, or the shell that started us
    if not os.access(group / "cgroup.subtree_control", os.W_OK) or not _is_left_to_us(group):
        return None
    if not set(CONTROLLERS) <= set((group / "cgroup.controllers").read_text().split()):
        return None
    for _ in range(TRIES):
        try:
            (group / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in CONTROLLERS))
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            _move_to_leaf(group)
        else:
            return group
    return None


def command_to_delegate() -> str | None:
    return f"systemd-run {'--user ' if os.geteuid() else ''}--scope -p Delegate=yes" if SYSTEMD.exists() else None


def _is_left_to_us(group: Path) -> bool:
    """That we may write to it says little: root may write to all of systemd's groups, and a user to a desktop's."""
    if not SYSTEMD.exists() or {"user.delegate", "trusted.delegate"} & set(os.listxattr(group)):
        return True
    # Before version 251, a user's systemd leaves no mark.
    question = ["systemctl", "--user", "show", "--property=Delegate", "--", group.name]
    return "/user@" in str(group) and b"=yes" in subprocess.run(question, capture_output=True, check=False).stdout


def _move_to_leaf(group: Path) -> None:
    """A group that holds processes can't have limited children. Below it, they keep all the limits that they had."""
    (group / LEAF).mkdir(exist_ok=True)
    for pid in (group / "cgroup.procs").read_text().split():
        with suppress(ProcessLookupError):
            (group / LEAF / "cgroup.procs").write_text(pid)
