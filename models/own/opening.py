"""From an own network, and perhaps a checkpoint, to a model."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import nn

from .. import checkpoints
from ..classifier import Guess, Spec
from ..published import guessing, layouts, normalisations
from ..stated import Stated
from . import programs, source_files
from .fitting import Fit, some_of
from .making import CLASSES, Maker
from .names import PREFIX, file_and_maker, is_in_file
from .wrapper import OwnClassifier, wrapped


def is_own(name: str) -> bool:
    return is_in_file(name) or programs.is_program(name)


def untrained(
    source: str | nn.Module, shape: Sequence[int], classes: int, seed: int, stated: Stated | None = None
) -> OwnClassifier:
    """To be trained on images of this shape."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        return open_own(source, None, stated or Stated(), shape, classes)


def open_own(
    source: str | nn.Module, weights: Path | None, stated: Stated, shape: Sequence[int] | None, classes: int = 0
) -> OwnClassifier:
    """`shape` is the images' channels, height and width. `classes` is for a network that is yet to be trained."""
    content, header = checkpoints.contents(weights) if weights else (None, {})
    states = checkpoints.states_in(weights, content, layouts.has_tensors) if weights else {}
    spec = Spec(**header["spec"]) if "spec" in header else Spec("", 0, 0, ())
    said, files = [], {}
    with ExitStack() as stack:
        if isinstance(source, nn.Module):
            network, label = source, type(source).__name__
        elif is_in_file(source):
            path, written = file_and_maker(source)
            if not written and path.is_file():
                raise ValueError(f"name the class or function, as {path}:NAME. It has: {_makers(path)}")
            module = stack.enter_context(source_files.imported(path))  # it may import more when it is first called
            if written.replace("(", ".").partition(".")[0] not in vars(module):
                raise ValueError(f"{path} has no {written}. It has: {_makers(path)}")
            maker, label = Maker(module, written), f"{path.name}:{written}"
            settled = maker.settled(
                classes or spec.classes or 10,
                spec.channels or (shape or [3])[0],
                over_defaults=bool(classes or spec.classes),
            )
            network = maker(settled)
            if states and (better := _resettled(settled, Fit(network, states, stated.weights_key))) != settled:
                network = maker(better)
            said += [] if weights else ["No --weights were given, so it has those that its own code gives it."]
        else:
            (network, fixed, about), label = programs.opened(Path(source)), Path(source).name
            spec = replace(spec, channels=fixed[0], size=fixed[1:]) if fixed else spec
            said, files = [about], {label: source}

        if states:
            try:
                spec, more = _loaded(Fit(network, states, stated.weights_key), content, spec, stated)
            except ValueError as error:
                raise ValueError(f"{weights}: {error}") from error
            said += more
        elif stated.weights_key:
            raise ValueError("--weights-key chooses among the sets of weights in the file that --weights names")
        is_assumed = stated.mean is None and "spec" not in header and spec.mean == Spec.mean
        model = wrapped(network, replace(spec, architecture=PREFIX + label, size=stated.input_size or spec.size), shape)

    if isinstance(source, str):
        model.files = files or source_files.files_behind(file_and_maker(source)[0])
    model.order = header.get("order")
    model.class_names = guessing.class_names(guessing.named_items(header or content), model.spec.classes)
    if is_assumed:
        said += [
            "It gets [0, 1] pixels as they are. If it needs them normalised, state --mean and --std "
            "(in Python, mean= and std=)."
        ]
    if said and not classes:
        model.guess = Guess(" ".join(said), (), normalisation=is_assumed, size=False)
    return stated.applied_to(model)


def _makers(path: Path) -> str:
    return ", ".join(source_files.makers_in(path)) or "none of its own"


def _resettled(settled: dict[str, int], fit: Fit) -> dict[str, int]:
    """The weights show how many classes or channels there really were."""
    rows, columns = (
        {old[axis]: new[axis] for old, new in fit.other_shapes().values() if len(old) == len(new) > 1}
        for axis in (0, 1)
    )
    return {name: (rows if CLASSES.fullmatch(name) else columns).get(value, value) for name, value in settled.items()}


def _loaded(fit: Fit, content: Any, spec: Spec, stated: Stated) -> tuple[Spec, list[str]]:
    """Also returns what the user should know."""
    absent, said = fit.load(), [fit.choice] if fit.choice else []
    said += [f"The file lacks {some_of(absent)}, which stay as the network makes them."] if absent else []
    rest = {key: tensor for key, tensor in fit.found.state.items() if key not in fit.taken}
    stored, keys = normalisations.stored_in(rest, spec.channels or 3)
    stored = stored or normalisations.stored_in(guessing.named_items(content), spec.channels or 3)[0]
    said += guessing.left_out(fit.found, fit.all, fit.taken | keys, stated, "the network")
    # A network with a normalisation of its own must not get it twice.
    has_its_own = normalisations.stored_in({name: slot for name, (_, slot) in fit.slots.items()}, 3)[0]
    if not stored or has_its_own or stated.mean is not None:
        return spec, said
    return replace(spec, mean=stored.mean, std=stored.std), [
        *said,
        f"It stores its normalisation ({stored.options()}).",
    ]
