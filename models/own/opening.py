"""From an own network, and perhaps a checkpoint, to a model."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from .. import checkpoints
from ..architectures import ARCHITECTURES, WIDE
from ..classifier import Guess, Spec
from ..published import guessing, layouts, normalisations
from ..stated import Stated
from . import programs, source_files
from .fitting import Fit, some_of
from .making import Maker
from .names import PREFIX, file_and_maker, is_in_file
from .wrapper import OwnClassifier, wrapped


def is_own(name: str) -> bool:
    """A file that happens to be called as one of our networks is not what the user named."""
    return is_in_file(name) or (name not in ARCHITECTURES and not WIDE.fullmatch(name) and programs.is_program(name))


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
    fit, said, files = partial(Fit, states=states, weights_key=stated.weights_key), [], {}
    with ExitStack() as stack:  # a file may import more when its network is first called
        if isinstance(source, nn.Module):
            network, label = source, type(source).__name__
        elif is_in_file(source):
            path, written = file_and_maker(source)
            maker = Maker(stack.enter_context(source_files.imported(path, written)), written)
            label, channels = f"{path.name}:{written}", shape[0] if shape else 3
            if weights:
                network = maker.for_weights(fit)
            else:
                network = maker.for_data(classes, channels) if classes else maker.as_written(channels)
            said += [] if weights else ["No --weights were given, so it has those that its own code gives it."]
        else:
            (network, fixed, about), label = programs.opened(Path(source)), Path(source).name
            spec = replace(spec, channels=fixed[0], size=fixed[1:]) if fixed else spec
            said, files = [about], {label: source}

        if states:
            try:
                spec, more = _loaded(fit(network), content, spec, stated)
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
    said += [f"It stores its normalisation ({stored.options()})."]
    return replace(spec, mean=stored.mean, std=stored.std), said
