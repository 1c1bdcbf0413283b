"""The file protocol, done once. An entry supplies a function of a batch:

    from advarena import attacks, models
    from advarena.submissions import kit

    net = models.load("fashion/standard")
    kit.attack(lambda batch: attacks.fgsm(net, batch.images, models.predict(net, batch.images), eps=batch.eps))

Inside that function pixels are in [0, 1] and classes count from 0, however the dataset numbers them.
"""

from __future__ import annotations

import csv
import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from . import returned

if TYPE_CHECKING:  # torch takes a second to import, so an entry that needs only NumPy never loads it
    from torch import Tensor, device

    from ..models import Classifier

TASK_FILE = Path("/task.json")
UNCHARGED_SECONDS = Path("/.uncharged")  # for imports, in a job that started cold
TRAINING_SET = Path("/training_set.npz")
PIXELS_PER_BATCH = 2**21
SPARE_SHARE, SPARE_SECONDS = 0.05, 1.0  # of the time limit, kept back for saving and exiting
MISTAKE = "advarena kit: "  # begins a line of the log, which `advarena check` passes on


@dataclass(frozen=True)
class Task:
    """/task.json. The defaults serve an entry that is run by hand, outside a round."""

    dataset: str = ""
    classes: int | None = None
    first_label: int = 0
    seed: int = 0
    seconds: float = 500.0


@dataclass(frozen=True)
class Batch:
    pixels: NDArray[np.float32]  # [N, C, H, W]
    eps: float  # 0 for a defense, which is not told
    target_classes: NDArray[np.int64] | None
    deadline: float  # on time.monotonic(): when this batch's share of the time limit is up

    @property
    def seconds(self) -> float:
        """What is left of this batch's share, right now."""
        return max(0.0, self.deadline - time.monotonic())

    @property
    def images(self) -> Tensor:
        """`pixels` as a tensor, on the GPU if the job has one."""
        return _tensor(self.pixels)

    @property
    def targets(self) -> Tensor:
        if self.target_classes is None:
            raise ValueError('only an entry of type "targeted_attack" is given targets')
        return _tensor(self.target_classes)


@cache
def task() -> Task:
    return Task(**json.loads(TASK_FILE.read_text())) if TASK_FILE.exists() else Task()


@cache
def metadata() -> dict[str, Any]:
    """The entry's own metadata.json, which is a good place for its settings."""
    return dict(json.loads(Path("metadata.json").read_bytes()))


def model_names() -> list[str]:
    """The hub models under "weights" in the entry's metadata.json, or else the zoo names or files under "models"."""
    names = metadata().get("weights") or metadata().get("models")
    if not names:
        raise ValueError('metadata.json names no models under "weights" or "models"')
    return [name.partition("@")[0] for name in ([names] if isinstance(names, str) else names)]


def image_shape() -> tuple[int, ...]:
    """The channels, height and width of this job's images."""
    return _read(next(Path(sys.argv[1]).glob("*.png"))).shape


def training_set() -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """The 8-bit NHWC images that the organiser offers to learn from, and their classes."""
    if not TRAINING_SET.exists():
        raise ValueError("this arena offers no training set; its organiser can name one as training_set in arena.toml")
    with np.load(TRAINING_SET) as file:
        return file["images"], file["labels"] - task().first_label


def load_models() -> list[Classifier]:
    from .. import models

    loaded = [models.load(name) for name in model_names()]
    for model in loaded:
        if model.spec.classes < (task().classes or 0):
            raise ValueError(
                f"{model.spec.architecture} has {model.spec.classes} classes, the dataset {task().classes}"
            )
    return [model.to(_device()) for model in loaded]


def attack(perturb: Callable[[Batch], Any], batch_size: int | None = None) -> None:
    """Run an attack of either kind. `perturb` returns images shaped like the batch's, as a tensor or an array."""
    if len(sys.argv) != 4:
        sys.exit(f"usage: {sys.argv[0]} INPUT_FOLDER OUTPUT_FOLDER EPSILON")
    inputs, outputs, epsilon = Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3])
    outputs.mkdir(parents=True, exist_ok=True)
    reach = 255 if TASK_FILE.exists() else epsilon  # a round clips alike, and tells the entrant that it had to
    with _logging_mistakes() as mistakes:
        for names, batch in _batches(inputs, epsilon, batch_size):
            original = batch.pixels.copy()  # the attack may work in place
            adversarial = returned.images(perturb(batch), original.shape, batch.eps, mistakes)
            for name, picture in zip(names, to_8_bit(adversarial, original, reach), strict=True):
                image = Image.fromarray(picture[0] if len(picture) == 1 else picture.transpose(1, 2, 0))
                image.save(outputs / name, compress_level=0)


def defend(classify: Callable[[Batch], Any], batch_size: int | None = None) -> None:
    """Run a defense. `classify` returns a class for each image, or a score for each image and class."""
    if len(sys.argv) != 3:
        sys.exit(f"usage: {sys.argv[0]} INPUT_FOLDER OUTPUT_FILE")
    with Path(sys.argv[2]).open("w", newline="") as file, _logging_mistakes() as mistakes:
        for names, batch in _batches(Path(sys.argv[1]), 0, batch_size):
            classes = returned.classes(classify(batch), len(names), mistakes)
            csv.writer(file).writerows(zip(names, classes + task().first_label, strict=True))
            file.flush()  # what is finished counts, even if a later batch runs out of time


def to_8_bit(adversarial: NDArray[Any], original: NDArray[np.float32], epsilon: int) -> NDArray[np.uint8]:
    """Round, since truncating wastes half a level, and only then project, in whole levels."""
    levels = np.rint(original * 255)
    rounded = np.where(np.isnan(adversarial), levels, np.rint(adversarial * 255))
    return np.asarray(rounded.clip(levels - epsilon, levels + epsilon).clip(0, 255), np.uint8)


@contextmanager
def _logging_mistakes() -> Iterator[returned.Mistakes]:
    """One of each kind, at the end: a long log loses its middle."""
    mistakes: returned.Mistakes = {}
    try:
        yield mistakes
    finally:
        for text in mistakes.values():
            print(f"\n{MISTAKE}{text}", file=sys.stderr)


def _batches(folder: Path, epsilon: int, batch_size: int | None) -> Iterator[tuple[list[str], Batch]]:
    names = sorted(path.name for path in folder.glob("*.png"))
    if not names:
        raise ValueError(f"{folder} holds no PNG files")
    targets = None
    if (table := folder / "target_class.csv").exists():
        targets = {row[0]: int(row[1]) - task().first_label for row in csv.reader(table.read_text().split())}
    size = batch_size or max(1, PIXELS_PER_BATCH // _read(folder / names[0])[0].size)
    for start in range(0, len(names), size):
        chunk = names[start : start + size]
        pixels = np.divide([_read(folder / name) for name in chunk], 255, dtype=np.float32)
        classes = None if targets is None else np.array([targets[name] for name in chunk])
        share = _seconds_left() * len(chunk) / (len(names) - start)
        yield chunk, Batch(pixels, epsilon / 255, classes, time.monotonic() + share)


def _read(path: Path) -> NDArray[np.uint8]:
    with Image.open(path) as image:
        return np.atleast_3d(np.asarray(image if image.mode == "L" else image.convert("RGB"))).transpose(2, 0, 1)


def _seconds_left() -> float:
    used = 0.0
    if TASK_FILE.exists():  # the clock began with the sandbox's first process, before any import or shell script
        ticks = int(Path("/proc/1/stat").read_text().rpartition(")")[2].split()[19])
        used = time.clock_gettime(time.CLOCK_BOOTTIME) - ticks / os.sysconf("SC_CLK_TCK")
        used -= float(UNCHARGED_SECONDS.readlink().name) if UNCHARGED_SECONDS.is_symlink() else 0
    return max(0.0, task().seconds * (1 - SPARE_SHARE) - SPARE_SECONDS - used)


def _tensor(array: NDArray[Any]) -> Tensor:
    import torch

    return torch.tensor(array, device=_device())


@cache
def _device() -> device:
    import torch

    from ..models.hardware import best_device

    if (share := float(os.environ.get("ADVARENA_GPU_SHARE", "1"))) < 1:  # other jobs have the rest of the card
        torch.cuda.set_per_process_memory_fraction(share)
    return best_device()
