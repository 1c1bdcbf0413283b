"""NVIDIA cards, and whether a round should use them. A card goes by its UUID, since its numbers can all differ."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from ..common.errors import HarnessError
from . import cuda

DEVICES, BOARDS = Path("/dev"), Path("/proc/driver/nvidia/gpus")
SHARED_DEVICES = ("nvidiactl", "nvidia-uvm", "nvidia-uvm-tools", "dxg")  # the last is WSL's, and stands for all cards
DRIVER_LIBRARIES = ("libcuda.so*", "libnvidia-*.so*", "libnvcuvid.so*", "libdxcore.so*")
ANSWER_SECONDS = 120
WITHOUT = "To play on the CPU, set gpu = 0 under [limits]."

# Where limits.gpu is unset. Below these sizes, starting CUDA for each job takes longer than the work that it speeds up.
LEAST_PIXELS, LEAST_IMAGES = 96 * 96, 50
MEMORY_PER_JOB = 7 * 2**29  # a little under 4G, as a card offers less than it is sold with
CORES_WORTH_A_JOB = 8


@dataclass(frozen=True)
class Gpu:
    """A card, or the share of it that one job has."""

    uuid: str
    board: str = ""  # its own UUID, unless it is a MIG instance
    name: str = ""
    memory: int = 0
    driver: str = ""  # the folder of libcuda
    share: float = 1

    def __str__(self) -> str:
        return f"{self.share:.3g} of {self.name} ({self.uuid})"


@cache
def usable_gpus() -> tuple[Gpu, ...]:
    """As CUDA sees them, so CUDA_VISIBLE_DEVICES and Slurm have their say. Asking also makes /dev/nvidia-uvm."""
    command = [sys.executable, "-ISc", cuda.SCRIPT]
    try:
        answer = subprocess.run(command, capture_output=True, text=True, timeout=ANSWER_SECONDS, check=False)
    except subprocess.TimeoutExpired as error:
        raise HarnessError("NVIDIA's driver does not answer") from error
    if answer.returncode or not (cards := json.loads(answer.stdout)):
        chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
        cause = answer.stderr.strip().rpartition("\n")[2] or "the driver lists no card"
        raise HarnessError(cause + ("" if chosen is None else f', with CUDA_VISIBLE_DEVICES="{chosen}"'))
    return tuple(Gpu(**card) for card in cards)


def seems_to_have_a_card() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") != "" and any((DEVICES / name).exists() for name in SHARED_DEVICES)


def share_for(setting: float | None, shape: tuple[int, int, int], images: int) -> float | None:
    """None leaves it to the machine."""
    is_small = shape[0] * shape[1] < LEAST_PIXELS or images < LEAST_IMAGES
    return 0 if setting is None and is_small else setting


def choose_gpus(share: float | None, cores: int, notify: Callable[[str], None]) -> list[Gpu]:
    """One for each job that may be on a card at a time. Without a share, only cards that can beat the cores count."""
    if share == 0 or (share is None and not seems_to_have_a_card()):
        return []
    try:
        cards = usable_gpus()
    except HarnessError as error:
        if share:
            raise HarnessError(f"entries are to have a GPU, but {error}. {WITHOUT}") from error
        notify(f"Playing on the CPU: {error}.")
        return []
    if share:
        return shares_of(dict.fromkeys(cards, share))
    counts = {card: min(card.memory // MEMORY_PER_JOB, -(-cores // len(cards))) for card in cards}
    gpus = shares_of({card: 1 / count for card, count in counts.items() if count})
    return gpus if len(gpus) * CORES_WORTH_A_JOB >= cores else []


def shares_of(cards: dict[Gpu, float]) -> list[Gpu]:
    """Every card gets one job before any gets a second."""
    turns = [(turn, replace(card, share=share)) for card, share in cards.items() for turn in range(int(1.0001 / share))]
    return [gpu for _, gpu in sorted(turns, key=lambda pair: pair[0])]


def devices_of(gpu: Gpu) -> list[Path]:
    """Where the driver doesn't say which file is the card's, CUDA_VISIBLE_DEVICES alone keeps a job to its own."""
    texts = (path.read_text() for path in BOARDS.glob("*/information"))
    minors = [minor for text in texts if gpu.board in text for minor in re.findall(r"Device Minor:\s*(\d+)", text)]
    own = [DEVICES / f"nvidia{minor}" for minor in minors] or sorted(DEVICES.glob("nvidia[0-9]*"))
    instances = [DEVICES / "nvidia-caps"] if gpu.uuid != gpu.board else []
    return [path for path in (*own, *(DEVICES / name for name in SHARED_DEVICES), *instances) if path.exists()]


def libraries_of(gpu: Gpu) -> list[Path]:
    return sorted(path for pattern in DRIVER_LIBRARIES for path in Path(gpu.driver).glob(pattern) if path.exists())


def environment_of(gpu: Gpu, *, in_image: bool) -> dict[str, str]:
    # TensorFlow and JAX would take the whole card at once.
    names = {"TF_FORCE_GPU_ALLOW_GROWTH": "true", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    names |= {"CUDA_VISIBLE_DEVICES": gpu.uuid, "ADVARENA_GPU_SHARE": str(gpu.share)}
    # The system's own folder is searched anyway, and naming it would put it ahead of Python's libraries.
    if not in_image and not Path(gpu.driver, "libc.so.6").exists():
        names["LD_LIBRARY_PATH"] = gpu.driver
    return names
