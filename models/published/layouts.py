"""Finding networks in a checkpoint, under whatever keys and prefixes they were saved."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from ..architectures import shapes_of, usual_spec
from ..classifier import Spec

Weights = dict[str, Tensor]

WRAPPERS = re.compile(r"(?:^|(?<=\.))(?:module|_orig_mod|_fsdp_wrapped_module|_forward_module)\.")
# Saved with a network but no part of it: TRADES's unused copy of its first group, counters, and a loss's class weights.
UNUSED = re.compile(r"sub_block1\.|(num_batches_tracked|n_averaged|total_ops|total_params)$|criterion|loss")
SIDES = (28, 32, 64, 96, 128, 224)
DEEPEST = 6


@dataclass(frozen=True)
class Found:
    """The weights under `prefix` in one state dict, and the networks that they fit."""

    place: str
    state: Weights
    prefix: str
    specs: list[Spec]

    @property
    def key(self) -> str:
        return f"{self.place}.{self.prefix}".strip(".")

    @property
    def weights(self) -> Weights:
        return _under(self.state, self.prefix)


def has_layers(tensors: Weights) -> bool:
    return any(key.endswith("weight") for key in tensors)


def has_tensors(tensors: Weights) -> bool:
    """An own network may call its parameters anything."""
    return bool(tensors)


def state_dicts(content: Any, is_state: Callable[[Weights], bool] = has_layers) -> dict[str, Weights]:
    """By their dotted place in the file, without what DataParallel and torch.compile put into names."""
    found: dict[str, Weights] = {}
    seen: set[int] = set()

    def walk(value: Any, place: list[str]) -> None:
        if not isinstance(value, Mapping | list | tuple) or id(value) in seen or len(place) > DEEPEST:
            return
        seen.add(id(value))
        items = [(str(key), item) for key, item in (value.items() if isinstance(value, Mapping) else enumerate(value))]
        tensors = {WRAPPERS.sub("", key): item for key, item in items if isinstance(item, Tensor)}
        if is_state(tensors):
            found[".".join(place)] = tensors
        for key, item in items:
            walk(item, [*place, key])

    walk(content, [])
    return found


def networks(states: Mapping[str, Weights], architectures: Sequence[str], size: Sequence[int] | None) -> list[Found]:
    found: dict[tuple[str, str], Found] = {}
    for architecture in architectures:
        usual = usual_spec(architecture)
        shapes = in_use(shapes_of(usual))
        layers = [name for name, shape in shapes.items() if len(shape) > 1 and name.endswith("weight")]
        first, head = layers[0], layers[-1]
        for place, state in states.items():
            for prefix in (key.removesuffix(head) for key in state if f".{key}".endswith(f".{head}")):
                weights = _under(state, prefix)
                if differences(weights, shapes, by_name=True) or min(weights[first].ndim, weights[head].ndim) < 2:
                    continue
                spec = replace(usual, classes=len(weights[head]), channels=weights[first].shape[1])
                if fitting := next(_sized(spec, weights, size), None):
                    found.setdefault((place, prefix), Found(place, state, prefix, [])).specs.append(fitting)
    return list(found.values())


def differences(weights: Weights, shapes: Mapping[str, torch.Size], *, by_name: bool = False) -> list[str]:
    """A layer too many matters as much as one too few: ResNet-34 has every key of ResNet-18."""
    shapes = in_use(shapes)
    return [
        *(f"{name} is missing" for name in shapes if name not in weights),
        *(f"{name} is left over" for name in weights if name not in shapes and name.endswith(("weight", "bias"))),
        *(
            f"{name} has the shape {list(weights[name].shape)}, not {list(shape)}"
            for name, shape in shapes.items()
            if not by_name and name in weights and weights[name].shape != shape
        ),
    ]


def without_common_prefix(state: Weights) -> Weights:
    layers = [name.split(".")[:-2] for name in in_use(state) if name.endswith("weight")] or [[]]
    common = next(
        (i for i, parts in enumerate(zip(*layers, strict=False)) if len(set(parts)) > 1), min(map(len, layers))
    )
    return _under(state, "".join(f"{part}." for part in layers[0][:common]))


def _sized(spec: Spec, weights: Weights, size: Sequence[int] | None) -> Iterator[Spec]:
    """A network that flattens its last grid shows roughly how large its images were."""
    usual = (28, 28) if spec.channels == 1 and tuple(spec.size) == (32, 32) else tuple(spec.size)
    for candidate in [tuple(size)] if size else dict.fromkeys([usual, *((side, side) for side in SIDES)]):
        if not differences(weights, shapes_of(sized := replace(spec, size=candidate))):
            yield sized


def _under(state: Weights, prefix: str) -> Weights:
    return in_use({name.removeprefix(prefix): tensor for name, tensor in state.items() if name.startswith(prefix)})


def in_use(items: Mapping[str, Any]) -> dict[str, Any]:
    return {name: item for name, item in items.items() if not UNUSED.search(name)}


def is_layer(name: str, tensor: Tensor) -> bool:
    return name.endswith("weight") and tensor.ndim > 1
