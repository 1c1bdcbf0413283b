"""Networks by name."""

from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from . import hub, resnet, small
from .classifier import Classifier, Spec
from .wide_resnet import WideResNet

ARCHITECTURES: dict[str, Callable[[Spec], nn.Module]] = {
    **{f"convnet-{width}": partial(small.convnet, width=width) for width in (16, 32, 64)},
    "residual-96": partial(small.residual, widths=(96, 192, 256)),
    "fast-mnist": small.fast_mnist,
    "trades-mnist": small.trades_mnist,
    "gairat-small": small.gairat_small,
    **{name: partial(resnet.ResNet18, variant=variant) for name, variant in resnet.VARIANTS.items()},
    "wrn-28-10": partial(WideResNet, blocks=4, width=10),
    "wrn-32-10": partial(WideResNet, blocks=5, width=10),  # the papers' two names for one network
    "wrn-34-10": partial(WideResNet, blocks=5, width=10),
}


def build(spec: Spec | str) -> Classifier:
    """A freshly initialised network. A bare name gives it that network's usual input and classes."""
    if isinstance(spec, str):
        spec = usual_spec(spec)
    if spec.architecture.startswith(hub.PREFIX):
        return Classifier(hub.create(spec.architecture, num_classes=spec.classes, in_chans=spec.channels), spec)
    if spec.architecture not in ARCHITECTURES:
        raise ValueError(f"unknown architecture {spec.architecture!r}; use timm:NAME or {', '.join(ARCHITECTURES)}")
    return Classifier(ARCHITECTURES[spec.architecture](spec), spec)


def shapes_of(spec: Spec) -> dict[str, torch.Size]:
    """Of the network's state dict, without making its weights."""
    with torch.device("meta"):
        return {name: tensor.shape for name, tensor in build(spec).network.state_dict().items()}


def usual_spec(architecture: str) -> Spec:
    if architecture.startswith(hub.PREFIX):
        return hub.spec_of(architecture)
    return Spec(architecture, channels=1, size=(28, 28)) if architecture.endswith("mnist") else Spec(architecture)
