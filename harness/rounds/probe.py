"""A real launch that shows whether entries could run here."""

import tempfile
from pathlib import Path
from threading import Event

from ..errors import HarnessError
from ..sandbox import Job, Outcome, Sandbox, Slot
from ..settings import Limits
from . import runtime

SCRIPT = """
from importlib.util import find_spec
for name in ("advarena.models", "numpy", "PIL"):
    assert getattr(find_spec(name), "origin", None), f"{name} can't be imported; are its files readable by all users?"
"""
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def probe(sandbox: Sandbox, staged: Path, slot: Slot) -> Outcome:
    limits = Limits(seconds=60)
    with tempfile.TemporaryDirectory(dir=staged.parent) as code:
        Path(code).chmod(0o755)
        mounts, environment = {runtime.MOUNT: staged}, runtime.environment(limits)
        job = Job(["python", "-c", SCRIPT], Path(code), mounts, environment, "/output_data", [], 0, limits, slot)
        try:
            outcome = sandbox.run(job, Event())
        except HarnessError as error:
            raise HarnessError(f"{error}\n{_remedy()}") from error
    if outcome.ending != "exited" or outcome.exit_code:
        last_line = outcome.log.decode(errors="replace").strip().rpartition("\n")[2]
        raise HarnessError(f"Python does not work inside the sandbox: {last_line or outcome.ending}")
    return outcome


def _remedy() -> str:
    if APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text().strip() == "1":
        return f"AppArmor forbids user namespaces here. Run: sudo sysctl -w kernel.{APPARMOR_SWITCH.name}=0"
    return "Bubblewrap needs the right to make namespaces. Inside a container, start that with --privileged."
