"""From a checkpoint's content to a model, with a record of all that the file did not say."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..architectures import ARCHITECTURES, LISTED, WIDE, build, shapes_of, usual_spec
from ..classifier import Classifier, Guess, Spec
from ..stated import Stated
from . import layouts, normalisations
from .layouts import Found, Weights
from .normalisations import Normalisation

SELECTION_MODEL = "wrn-28-10-selection"
KNOWN = [name for name in ARCHITECTURES if name != "wrn-32-10"]  # which is wrn-34-10 again
FAST, RICE, GAIRAT, WONG = (f"preact-resnet-18-{name}" for name in ("fast", "rice", "gairat", "wong"))
WHOSE = {
    FAST: "Fast-FGSM's own files",
    RICE: "Rice et al. 2020",
    GAIRAT: "GAIRAT and pytorch-cifar",
    WONG: "RobustBench's Wong2020Fast and Andriushchenko2020Understanding",
}
AVERAGED = re.compile(r"(?<![a-z])(ema|swa|wa|avg|averaged?|teacher|shadow)(?![a-z])", re.I)
LAST_GROUP = re.compile(
    r"(?P<group>.*(block3\.layer|(?P<dm>layer\.2\.block))\.)(?P<index>\d{1,3})(?P<end>\.(bn2|batchnorm_1)\.weight)"
)
NAME_IT = '--architecture NAME (in Python, architecture="NAME")'


def from_checkpoint(checkpoint: Any, states: Mapping[str, Weights], stated: Stated) -> Classifier:
    architecture = "wrn-28-10" if stated.architecture == SELECTION_MODEL else stated.architecture
    candidates = [architecture] if architecture else list(dict.fromkeys([*KNOWN, *_wide_resnets(states)]))
    everything = layouts.networks(states, candidates, stated.input_size)
    if not everything:
        raise _unknown(states, architecture, stated.input_size)
    found, choice = choose(everything, stated.weights_key)
    items = named_items(checkpoint)
    spec = _of_twins(found.specs, items)

    stored, stored_keys = normalisations.stored_in(found.state, spec.channels)
    stored = stored or normalisations.stored_in(items, spec.channels)[0]
    is_selection = stated.architecture == SELECTION_MODEL or (
        (spec.architecture, spec.classes) == ("wrn-28-10", 11) and "config" in items
    )
    normalisation = stored or (normalisations.SELECTION if is_selection else _usual_normalisation(spec))
    model = build(replace(spec, mean=normalisation.mean, std=normalisation.std))
    weights, names = found.weights, model.network.state_dict().keys()
    model.network.load_state_dict({name: weights[name] for name in names if name in weights}, strict=False)
    model.class_names = class_names(items, spec.classes)

    taken = {found.prefix + name for name in names} | stored_keys
    left = left_out(found, everything, taken, stated, f"a {spec.architecture}")

    twins = [other.architecture for other in found.specs if other is not spec]
    is_guessed = stated.mean is None and not stored
    unread = [place for place in states if all(other.place != place for other in everything)]
    unread += [key for key in items if AVERAGED.search(key) and isinstance(items[key], list | tuple)]
    said = [choice] if choice else []
    if unread and not stated.weights_key:
        said += [f"Read {found.key or 'its top level'}, and not {', '.join(unread[:3])}, which fits no network."]
    if not architecture:
        said += [f"Took it for {spec.architecture} with {spec.classes} classes, by its keys."]
        said += [f"{twin} has the same keys; to choose, use {NAME_IT}." for twin in twins]
    if is_guessed:
        what = "no normalisation" if normalisation == normalisations.NONE else "the usual normalisation"
        said += [
            f"Assumed {what} ({normalisation.options()}), as the file has none. If it was trained otherwise, "
            "state --mean and --std (in Python, mean= and std=)."
        ]
    elif said and stated.mean is None:
        said += [f"It stores its normalisation ({normalisation.options()})."]
    if said and not stated.input_size:
        said += [f"Images are scaled to {spec.size[0]} x {spec.size[1]} (--input-size)."]
    model.guess = Guess(" ".join(said + left), twins, normalisation=is_guessed, size=not stated.input_size)
    return model


def _wide_resnets(states: Mapping[str, Weights]) -> Iterator[str]:
    """The last block of the last group shows the depth and the width."""
    for state in states.values():
        blocks = ((match, tensor) for key, tensor in state.items() if (match := LAST_GROUP.fullmatch(key)))
        for match, tensor in blocks:
            following = f"{match['group']}{int(match['index']) + 1}{match['end']}"
            name = f"{'dm-' * bool(match['dm'])}wrn-{6 * int(match['index']) + 10}-{tensor.numel() // 64}"
            if following not in state and WIDE.fullmatch(name):
                yield from (name, f"{name}-relu") if match["dm"] else (name,)


def named_items(checkpoint: Any) -> dict[str, Any]:
    items = checkpoint.items() if isinstance(checkpoint, Mapping) else ()
    return {key: item for key, item in items if isinstance(key, str)}


def left_out(found: Found, everything: list[Found], taken: set[str], stated: Stated, network: str) -> list[str]:
    """Says what else the state dict holds. Another layer may be part of the model, so that needs the user's word."""
    others = tuple(other.prefix for other in everything if other.place == found.place and other is not found)
    left = [name for name in layouts.in_use(found.state) if name not in taken and not name.startswith(others)]
    if not stated.weights_key and (layer := next((n for n in left if layouts.is_layer(n, found.state[n])), None)):
        raise ValueError(
            f"it has {network} under {found.key}, but also other layers, such as {layer}. If those "
            f"take no part in its answers, say --weights-key {found.key} (in Python, weights_key=)"
        )
    return [f"Left out {', '.join(left[:3])}{f' and {len(left) - 3} more' * (len(left) > 3)}."] if left else []


def choose(everything: list[Found], wanted: str | None) -> tuple[Found, str]:
    """Of plain and averaged weights, the plain ones. Also says which it was, if there was a choice."""
    keys = ", ".join(found.key for found in everything)
    if wanted is not None:
        exact = [found for found in everything if found.key == wanted]
        matches = exact or [found for found in everything if f".{wanted}." in f".{found.key}."]
        if len(matches) != 1:
            raise ValueError(f"--weights-key {wanted} must name one of its sets of weights: {keys or 'it has but one'}")
        return matches[0], ""
    first = everything[0]
    if all(_are_equal(first.weights, other.weights) for other in everything[1:]):
        return min(everything, key=lambda found: len(found.key)), ""
    plain = [found for found in everything if not AVERAGED.search(found.key)]
    if len(plain) != 1:
        raise ValueError(
            f"it has several sets of weights. Choose with --weights-key KEY (in Python, weights_key=), of: {keys}"
        )
    averaged = " or ".join(f"--weights-key {found.key}" for found in everything if found is not plain[0])
    under = f" under {plain[0].key}" if plain[0].key else ""
    return plain[0], f"Took the plain weights{under}; for the others, use {averaged} (in Python, weights_key=)."


def _are_equal(one: Weights, other: Weights) -> bool:
    return one.keys() == other.keys() and all(tensor.equal(other[name]) for name, tensor in one.items())


def _of_twins(specs: list[Spec], items: Mapping[str, Any]) -> Spec:
    """Variants with the same keys compute different things. Only the layout of its authors' own files hints at one."""
    by_name = {spec.architecture: spec for spec in specs}
    inner = items.get("state_dict")
    if len(specs) == 1 or specs[0].architecture.startswith("dm-"):  # all of RobustBench's have SiLU
        return specs[0]
    if FAST in by_name and "conv1.weight" in items and specs[0].classes == 10:
        return by_name[FAST]
    if GAIRAT in by_name and isinstance(inner, Mapping) and "module.conv1.weight" in inner:
        return by_name[GAIRAT]
    whose = "; ".join(f"{name} for {WHOSE[name]}" for name in by_name)
    raise ValueError(
        f"its keys fit networks that differ in their shortcuts: {', '.join(by_name)}. Choose with {NAME_IT}: {whose}"
    )


def _usual_normalisation(spec: Spec) -> Normalisation:
    if spec.architecture.startswith("dm-") and spec.channels == 3:
        return normalisations.CIFAR100_ROUNDED if spec.classes == 100 else normalisations.CIFAR10
    if spec.architecture in (FAST, RICE, WONG) and spec.channels == 3:
        return normalisations.CIFAR100 if spec.classes == 100 else normalisations.CIFAR10
    fits = len(spec.mean) in (1, spec.channels)
    return Normalisation(tuple(spec.mean), tuple(spec.std)) if fits else normalisations.NONE


def class_names(items: Mapping[str, Any], classes: int) -> tuple[str, ...] | None:
    for key in ("class_names", "classes", "class_to_idx"):
        names = items.get(key)
        if isinstance(names, Mapping):
            names = [name for index in range(classes) for name, number in names.items() if number == index]
        if isinstance(names, list | tuple) and len(names) == classes and all(isinstance(n, str) for n in names):
            return tuple(names)
    return None


def _unknown(states: Mapping[str, Weights], architecture: str | None, size: Sequence[int] | None) -> ValueError:
    weights = layouts.without_common_prefix(next(iter(states.values())))
    if architecture:
        spec = usual_spec(architecture)
        problems = layouts.differences(weights, shapes_of(replace(spec, size=size or spec.size)))
        return ValueError(f"these weights do not fit {architecture}: {'; '.join(problems[:3])}")
    return ValueError(
        f"no network here has these keys and shapes, which begin with {next(iter(weights), '')!r:.80}"
        f"{f', for images of {size[0]} x {size[1]}' if size else ''}. "
        f"Those known are {LISTED}.\n"
        "For one of timm's, or a ResNet of torchvision's, name it as in --architecture timm:resnet18 "
        '(in Python, architecture="timm:resnet18").\n'
        "For a network of your own, name its class as the model: FILE.py:CLASS --weights THIS_FILE "
        '(in Python, models.load(net, weights="THIS_FILE")).'
    )
