"""Finished work on disk, named by everything that went into it."""

import hashlib
import inspect
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ... import models
from ...attacks.evaluation.state import fingerprint
from ...harness.common.hashing import digest
from ..datasets.arrays import save_arrays

GLANCE = 32  # images
SAME_LOGITS = 1e-3  # of their mean size. Another CPU, or another number of threads, rounds otherwise.

Cell = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Cells:
    folder: Path

    def once(self, key: object, work: Callable[[Path], Cell]) -> Cell:
        """What `work` gave for this key before, or else now. It is handed a file to keep its own progress in."""
        path = self.folder / f"{digest(key)}.npz"
        if (cell := _read(path)) is None:
            save_arrays(path, **(cell := work(path.with_suffix(".progress"))))
        path.with_suffix(".progress").unlink(missing_ok=True)
        return cell

    def identify(self, model: nn.Module, images: Tensor, labels: Tensor) -> str:
        """A key for this model on these images, whatever either is called.

        Code can depend on anything, such as another file. So a model that answers otherwise than before is a new one.
        """
        settings = [_settings(part) for part in model.modules()]
        known = fingerprint(model, images, labels, settings, _code(model), version("advarena"))
        path = self.folder / f"{known}.npz"
        with torch.random.fork_rng():
            torch.manual_seed(0)
            logits, again = (models.logits(model, images[:GLANCE]).float().cpu().numpy() for _ in range(2))
        tolerance = SAME_LOGITS * np.abs(logits).mean() + 3 * np.abs(logits - again).mean()  # it may be random
        kept = _read(path)
        if kept is None or kept["logits"].shape != logits.shape or np.abs(kept["logits"] - logits).mean() > tolerance:
            save_arrays(path, **(kept := {"logits": logits}))
        return digest([known, kept["logits"].tolist()])


def _code(model: nn.Module) -> list[str]:
    """The files that it is written in. Like a setting, they can alter its gradients and leave its answers alone."""
    forwards = (inspect.getattr_static(type(part), "forward") for part in model.modules())
    files = {forward.__code__.co_filename for forward in forwards if inspect.isfunction(forward)}
    paths = map(Path, files.union(getattr(model, "files", {}).values()))
    return sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file())


def _settings(part: nn.Module) -> dict[str, object]:
    return {name: value for name, value in vars(part).items() if _is_plain(value)}


def _is_plain(value: object) -> bool:
    return all(map(_is_plain, value)) if isinstance(value, list | tuple) else isinstance(value, int | float | str)


def _read(path: Path) -> Cell | None:
    """A damaged file is as good as none."""
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as file:
        return dict(np.load(file))
    return None
