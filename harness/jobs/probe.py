"""A real launch that shows whether entries could run here."""

import re
import tempfile
from pathlib import Path
from threading import Event

from ..arena.settings import Limits
from ..common.errors import HarnessError
from ..common.files import place, some_of
from ..sandbox import Job, Outcome, Sandbox, Slot, cuda
from ..sandbox.gpus import WITHOUT
from . import staging

SCRIPT = """
from importlib.util import find_spec
for name in ("advarena.models", "numpy", "PIL"):
    assert getattr(find_spec(name), "origin", None), f"{name} can't be imported; are its files readable by all users?"
"""
# The driver may be too old for torch's CUDA, or the card for its kernels.
TORCH_SCRIPT = """
import torch
try:
    ones = torch.ones(1, 1, 3, 3, device="cuda")
    assert torch.conv2d(ones, ones).item() == (ones @ ones).mean().item() * 3 == 9, "wrong sums"
except Exception as error:
    sys.exit("torch %s says: %s" % (torch.__version__, " ".join(str(error).split())[:400]))
"""
NO_SUCH_PROGRAM = 127
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def probe(sandbox: Sandbox, staged: Path, slot: Slot) -> Outcome:
    try:
        outcome = _run(sandbox, staged, Slot(slot.cores), SCRIPT, Limits(seconds=60))
    except HarnessError as error:
        raise HarnessError(f"{error}\n{_remedy()}") from error
    if fault := _fault(outcome):
        raise HarnessError(f"Python does not work inside the sandbox: {fault}")
    return outcome


def prove_gpu(sandbox: Sandbox, staged: Path, slot: Slot, preload: tuple[str, ...], image: str | None = None) -> bool:
    """Returns whether the card works from a warm start too. Left to find out, an entry would turn to the CPU."""
    assert slot.gpu
    script = cuda.SCRIPT + (TORCH_SCRIPT if "torch" in preload else "")
    for libraries in dict.fromkeys([preload, ()]):
        outcome = _run(sandbox, staged, slot, script, Limits(seconds=300), image, libraries)
        if image and outcome.exit_code == NO_SUCH_PROGRAM:  # without a Python, we only know that the engine gave a card
            return False
        seen = re.findall(r'"uuid": "([^"]*)"', outcome.log.decode(errors="replace"))
        if not _fault(outcome) and seen == [slot.gpu.uuid]:
            return bool(libraries)
    fault = _fault(outcome) or f"a job sees {some_of(seen) or 'no card'}"
    raise HarnessError(f"{slot.gpu.name} ({slot.gpu.uuid}) does not work inside the sandbox: {fault}. {WITHOUT}")


def _run(
    sandbox: Sandbox,
    staged: Path,
    slot: Slot,
    script: str,
    limits: Limits,
    image: str | None = None,
    preload: tuple[str, ...] = (),
) -> Outcome:
    with tempfile.TemporaryDirectory(dir=staged.parent) as code:
        Path(code).chmod(0o755)
        place(Path(code, "probe.py"), script.encode())
        command, mounts = ["python", "./probe.py", "compute"], {staging.MOUNT: staged}
        environment = staging.environment(limits, slot.gpu, in_image=image is not None)
        job = Job(command, Path(code), mounts, environment, "/output_data", [], 0, limits, slot, image, preload)
        return sandbox.run(job, Event())


def _fault(outcome: Outcome) -> str:
    if outcome.ending == "exited" and not outcome.exit_code:
        return ""
    last_line = outcome.log.decode(errors="replace").strip().rpartition("\n")[2]
    return last_line if last_line and outcome.ending == "exited" else f"{outcome.ending}, code {outcome.exit_code}"


def _remedy() -> str:
    if APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text().strip() == "1":
        return f"AppArmor forbids user namespaces here. Run: sudo sysctl -w kernel.{APPARMOR_SWITCH.name}=0"
    return "Bubblewrap needs the right to make namespaces. Inside a container, start that with --privileged."
