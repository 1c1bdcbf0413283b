"""Our checkpoint format: safetensors, with the network's description in the header."""

import json
import os
from dataclasses import asdict
from pathlib import Path

import safetensors.torch

from . import published
from .architectures import build
from .classifier import Classifier, Spec

FORMAT = 1


def save(model: Classifier, path: str | Path, *, command: str = "") -> None:
    """Write `model` atomically. `command` records how it was made."""
    header = {"format": FORMAT, "spec": asdict(model.spec), "command": command}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in model.network.state_dict().items()}
    write_whole(Path(path), safetensors.torch.save(tensors, metadata={"advarena": json.dumps(header)}))


def write_whole(path: Path, content: bytes) -> None:
    """After a kill or a power cut, the file is the old one or the new one."""
    partial = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path, architecture: str | None = None) -> Classifier:
    """Open one of our checkpoints, which say what they hold, or a published one."""
    with path.open("rb") as raw:
        is_safetensors = raw.read(9)[8:] == b"{"  # its header's length, then the header
    if not is_safetensors:
        return published.from_checkpoint(published.read_pickled(path), architecture)
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    weights = safetensors.torch.load_file(path)
    if "advarena" not in metadata:
        return published.from_checkpoint(weights, architecture)
    header = json.loads(metadata["advarena"])
    if header["format"] > FORMAT:
        raise ValueError(f"{path} was written by a newer advarena; upgrade to open it")
    model = build(Spec(**header["spec"]))
    model.network.load_state_dict(weights)
    return model
