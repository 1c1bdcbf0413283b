"""Our checkpoint format: safetensors, with the network's description in the header."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import nn

from . import hub
from .architectures import ARCHITECTURES, build, shapes_of
from .classifier import Classifier, Spec
from .published import guessing, layouts, other_formats, pickles
from .stated import Stated

FORMAT = 1


def save(model: nn.Module, path: str | Path, *, command: str = "") -> None:
    """Write `model` atomically. `command` records how it was made."""
    given = model
    while (inner := getattr(model, "_orig_mod", getattr(model, "module", None))) is not None:  # compiled, or parallel
        model = inner
    if not isinstance(model, Classifier) or not _can_be_rebuilt(model):
        raise ValueError(
            f"this {type(given).__name__} can't be saved in advarena's format, which holds no code and so only the "
            "networks that models.build and models.load make. Keep its weights with torch.save(net.state_dict(), path) "
            "and load them into your own class; attacks, defenses and the kit take that module as it is."
        )
    if model.class_names and len(model.class_names) != model.spec.classes:
        raise ValueError(f"the model has {model.spec.classes} classes, but {len(model.class_names)} class names")
    # The names lie beside the spec, where an earlier release passes over them.
    names = {"class_names": list(model.class_names)} if model.class_names else {}
    header = {"format": FORMAT, "spec": asdict(model.spec), "command": command, **names}
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in model.network.state_dict().items()}
    write_whole(Path(path), safetensors.torch.save(tensors, metadata={"advarena": json.dumps(header)}))


def _can_be_rebuilt(model: Classifier) -> bool:
    is_known = model.spec.architecture in ARCHITECTURES or model.spec.architecture.startswith(hub.PREFIX)
    return is_known and shapes_of(model.spec) == {name: t.shape for name, t in model.network.state_dict().items()}


def write_whole(path: Path, content: bytes) -> None:
    """After a kill or a power cut, the file is the old one or the new one."""
    from boltons.fileutils import atomic_save  # an entry's image need not have it just to load a model

    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_save(str(path), part_file=f".{path.name}.partial", overwrite_part=True) as file:
        file.write(content)


def read(path: Path, stated: Stated) -> Classifier:
    """Open one of our checkpoints, which say what they hold, or a published one."""
    with path.open("rb") as raw:
        is_safetensors = raw.read(9)[8:] == b"{"  # its header's length, then the header
    if not is_safetensors:
        if kind := other_formats.identify(path):
            raise other_formats.refusal(path, kind)
        return _published(path, pickles.read_weights(path), stated)
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("advarena", "{}"))
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    weights = safetensors.torch.load_file(path)
    if header.get("format", FORMAT) > FORMAT:
        raise ValueError(f"{path} was written by a newer advarena; upgrade to open it")
    if "spec" not in header:
        return _published(path, weights, stated)
    model = build(Spec(**header["spec"]))
    if problems := layouts.differences(weights, {name: t.shape for name, t in model.network.state_dict().items()}):
        raise ValueError(f"{path} does not fit the {model.spec.architecture} that it names: {'; '.join(problems[:3])}")
    model.network.load_state_dict(weights)
    model.class_names = tuple(header.get("class_names") or ()) or None
    return model


def _published(path: Path, content: Any, stated: Stated) -> Classifier:
    if not (states := layouts.state_dicts(content)):
        if pickles.objects_in(path):
            raise pickles.holds_code(path, content)
        raise ValueError(f"{path} holds no network's weights. Save them with torch.save(net.state_dict(), path)")
    try:
        return guessing.from_checkpoint(content, states, stated)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
