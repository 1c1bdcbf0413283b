"""Checkpoints as the robustness papers published them: bare weights, from which the network must be told."""

import argparse
import pickle
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from .architectures import build, usual_spec
from .classifier import Classifier, Spec

CIFAR_MEAN = (0.4914, 0.4822, 0.4465)
FAST_FGSM_STD = (0.2471, 0.2435, 0.2616)
SELECTION_STD = (0.2470, 0.2435, 0.2616)
NORMALISED_OUTSIDE = ("preact-resnet-18-fast", "preact-resnet-18-rice")
SELECTION_MODEL = "wrn-28-10-selection"
# Training scripts keep accuracies and options beside the weights. These hold data and run nothing.
NUMPY_SCALAR = np.float64(0).__reduce__()[0]
HARMLESS: list[Any] = [argparse.Namespace, NUMPY_SCALAR, (NUMPY_SCALAR, "numpy.core.multiarray.scalar"), np.dtype]
HARMLESS += [type(np.dtype(kind)) for kind in ("f4", "f8", "i4", "i8")]

Weights = dict[str, Tensor]


def read_pickled(path: Path) -> Any:
    try:
        with torch.serialization.safe_globals(HARMLESS):
            return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError, EOFError, KeyError, IndexError) as error:
        raise ValueError(
            f"{path} is damaged, is no PyTorch checkpoint, or holds code, which is never run. "
            "Save model.state_dict() rather than the model."
        ) from error


def from_checkpoint(checkpoint: Any, architecture: str | None) -> Classifier:
    weights, prefixed = _unwrap(checkpoint)
    # This copy of the first group was saved but never run.
    weights = {name: tensor for name, tensor in weights.items() if "sub_block1." not in name}
    weights, stored_normalisation = _split_normalisation(weights)

    if architecture is None:
        architecture = _recognise(weights, prefixed, has_config="config" in checkpoint)
    if architecture == SELECTION_MODEL:
        spec = Spec("wrn-28-10", mean=CIFAR_MEAN, std=SELECTION_STD)
    elif architecture in NORMALISED_OUTSIDE:
        spec = Spec(architecture, mean=CIFAR_MEAN, std=FAST_FGSM_STD)
    else:
        spec = usual_spec(architecture)
    if stored_normalisation:
        spec = replace(spec, mean=stored_normalisation[0], std=stored_normalisation[1])

    with torch.device("meta"):
        layers = [name for name, tensor in build(spec).network.state_dict().items() if tensor.ndim > 1]
    try:
        model = build(replace(spec, classes=len(weights[layers[-1]])))
        model.network.load_state_dict(weights)
    except (KeyError, RuntimeError) as error:
        raise ValueError(f"these weights do not fit {architecture}: {error!s:.400}") from error
    return model


def _unwrap(checkpoint: Any) -> tuple[Weights, bool]:
    """The tensors, and whether they were saved from inside DataParallel."""
    weights = checkpoint.get("state_dict", checkpoint) if isinstance(checkpoint, Mapping) else None
    if not isinstance(weights, Mapping) or not weights or not all(isinstance(v, Tensor) for v in weights.values()):
        raise ValueError('expected a state dict, or a dict with one under "state_dict"')
    bare = {name.removeprefix("module."): tensor for name, tensor in weights.items()}
    return bare, bare.keys() != weights.keys()


def _split_normalisation(weights: Weights) -> tuple[Weights, tuple[list[float], list[float]] | None]:
    for mean, std, prefix in (("0.mean", "0.std", "1."), ("normalize.new_mean", "normalize.new_std", "")):
        if mean in weights and std in weights:
            others = (name for name in weights if name not in (mean, std))
            rest = {name.removeprefix(prefix).removeprefix("module."): weights[name] for name in others}
            return rest, (weights[mean].flatten().tolist(), weights[std].flatten().tolist())
    return weights, None


def _recognise(weights: Weights, prefixed: bool, has_config: bool) -> str:
    def ask(reason: str, *names: str) -> ValueError:
        return ValueError(f"{reason}. Name its architecture, as one of: {', '.join(names)}")

    if "block1.layer.0.conv1.weight" in weights:
        if "block1.layer.4.conv1.weight" in weights:
            return "wrn-34-10"
        if len(weights.get("fc.weight", ())) != 11:
            return "wrn-28-10"
        if has_config:
            return SELECTION_MODEL
        raise ask("the keys don't tell whether this model's input is normalised", SELECTION_MODEL, "wrn-28-10")
    if "layer4.1.conv2.weight" in weights and "linear.weight" in weights:
        if "layer2.0.shortcut.1.weight" in weights:
            return "resnet-18"
        if "bn.weight" not in weights:
            return "preact-resnet-18-manifold" if "bn1.weight" in weights else "preact-resnet-18-gairat"
        if not prefixed:
            return "preact-resnet-18-fast"
        # Fast-FGSM's files have no prefix, and another family has the same keys with a different shortcut.
        raise ask("two PreActResNet-18 variants have these keys", *NORMALISED_OUTSIDE)
    by_key = {"feature_extractor.conv4.weight": "trades-mnist", "block3_conv2.weight": "gairat-small"}
    for key, architecture in by_key.items():
        if key in weights:
            return architecture
    if weights.keys() == {f"{layer}.{part}" for layer in (0, 2, 5, 7) for part in ("weight", "bias")}:
        return "fast-mnist"
    raise ask(f"no known network has keys such as {next(iter(weights))!r}", "timm:NAME", "models.ARCHITECTURES")
