"""Our checkpoint format: safetensors, with the network's description in the header."""

import json
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch

from .architectures import build
from .classifier import Classifier, Spec

FORMAT = 1


def save(model: Classifier, path: str | Path, *, command: str = "") -> None:
    """Write `model` atomically. `command` records how it was made."""
    path = Path(path)
    header = {"format": FORMAT, "spec": asdict(model.spec), "command": command}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in model.network.state_dict().items()}
    partial = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial.write_bytes(safetensors.torch.save(tensors, metadata={"advarena": json.dumps(header)}))
    partial.replace(path)


def read(path: Path) -> Classifier:
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is not a safetensors file: {error}") from error
    if "advarena" not in metadata:
        raise ValueError(f"{path} does not say which network it holds")
    header = json.loads(metadata["advarena"])
    if header["format"] > FORMAT:
        raise ValueError(f"{path} was written by a newer advarena; upgrade to open it")
    with torch.random.fork_rng(devices=[]):  # initial weights must not use up the caller's random numbers
        model = build(Spec(**header["spec"]))
    model.network.load_state_dict(safetensors.torch.load_file(path))
    return model
