"""Our checkpoint format: safetensors, with the network's description in the header."""

import json
import re
import shlex
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor, nn

from . import hub
from .architectures import WIDE, build, maker_of, shapes_of
from .classifier import Classifier, Spec
from .own.names import PREFIX as OWN
from .published import guessing, layouts, other_formats, pickles
from .published.layouts import Weights
from .stated import Stated

FORMAT = 1


def save(model: nn.Module, path: str | Path, *, command: str = "") -> None:
    """Write any model atomically, without its code. `command` records how it was made."""
    core = model
    while (inner := getattr(core, "_orig_mod", getattr(core, "module", None))) is not None:  # compiled, or parallel
        core = inner
    if not isinstance(core, Classifier):
        core = Classifier(model, Spec("", 0, 0, ()))
    spec = core.spec
    if not spec.architecture.startswith(OWN) and not _can_be_rebuilt(core):
        spec = replace(spec, architecture=OWN + type(core.network).__name__)
    if core.class_names and len(core.class_names) != spec.classes:
        raise ValueError(f"the model has {spec.classes} classes, but {len(core.class_names)} class names")
    # These lie beside the spec, where an earlier release passes over them.
    more = {key: list(value) for key in ("class_names", "order") if (value := getattr(core, key, None))}
    header = {"format": FORMAT, "spec": asdict(spec), "command": command, **more}
    state = core.network.state_dict()
    if others := [name for name, item in state.items() if not isinstance(item, Tensor)]:
        raise ValueError(f"only tensors can be saved, and the model's {others[0]} is none")
    # Copies, since layers may share a weight.
    tensors = {name: t.detach().to("cpu", copy=True).contiguous() for name, t in state.items()}
    write_whole(Path(path), safetensors.torch.save(tensors, metadata={"advarena": json.dumps(header)}))


def _can_be_rebuilt(model: Classifier) -> bool:
    is_known = bool(maker_of(model.spec.architecture)) or model.spec.architecture.startswith(hub.PREFIX)
    return is_known and shapes_of(model.spec) == {name: t.shape for name, t in model.network.state_dict().items()}


def write_whole(path: Path, content: bytes) -> None:
    """After a kill or a power cut, the file is the old one or the new one."""
    from boltons.fileutils import atomic_save  # an entry's image need not have it just to load a model

    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_save(str(path), part_file=f".{path.name}.partial", overwrite_part=True) as file:
        file.write(content)


def read(path: Path, stated: Stated) -> Classifier:
    """Open one of our checkpoints, which say what they hold, or a published one. No code is run for either."""
    content, header = contents(path)
    if "spec" not in header:
        states = states_in(path, content)
        try:
            return guessing.from_checkpoint(content, states, stated)
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
    spec = Spec(**header["spec"])
    if spec.architecture.startswith(OWN):
        raise _needs_its_code(path, spec.architecture.removeprefix(OWN))
    # A small file may name a huge wide ResNet, so that is built only once the weights bear it out.
    model = None if WIDE.fullmatch(spec.architecture) else build(spec)
    shapes = {name: t.shape for name, t in model.network.state_dict().items()} if model else shapes_of(spec)
    if problems := layouts.differences(content, shapes):
        raise ValueError(f"{path} does not fit the {spec.architecture} that it names: {'; '.join(problems[:3])}")
    model = model or build(spec)
    model.network.load_state_dict(content)
    model.class_names = tuple(header.get("class_names") or ()) or None
    return model


def contents(path: Path) -> tuple[Any, dict[str, Any]]:
    """What a file of weights holds, and our header if it has one."""
    with path.open("rb") as raw:
        is_safetensors = raw.read(9)[8:] == b"{"  # its header's length, then the header
    if not is_safetensors:
        if kind := other_formats.identify(path):
            raise other_formats.refusal(path, kind)
        return pickles.read_weights(path), {}
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {}).get("advarena", "{}"))
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} is damaged: {error}") from error
    if header.get("format", FORMAT) > FORMAT:
        raise ValueError(f"{path} was written by a newer advarena; upgrade to open it")
    return safetensors.torch.load_file(path), header


def states_in(path: Path, content: Any, is_state: Callable[[Weights], bool] = layouts.has_layers) -> dict[str, Weights]:
    if states := layouts.state_dicts(content, is_state):
        return states
    if pickles.objects_in(path):
        raise pickles.holds_code(path, content)
    raise ValueError(f"{path} holds no network's weights. Save them with torch.save(net.state_dict(), path)")


def _needs_its_code(path: Path, made_by: str) -> ValueError:
    """What the file says may be pasted into a shell, so it is repeated only if it is a plain name."""
    is_plain = re.fullmatch(r"[\w-]+\.(py:\w+(\([\w ,=.\[\]-]*\))?|pt2?)", made_by, re.ASCII)
    return ValueError(
        f"{path} holds the weights of a network whose code is not in it, and code runs only if you name it. Give the "
        f"model as {shlex.quote(made_by) if is_plain else 'FILE.py:CLASS'} --weights {shlex.quote(str(path))} "
        "(in Python, models.load(net, weights=path))."
    )
