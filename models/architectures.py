"""Networks by name."""

import re
from collections.abc import Callable
from functools import partial

import torch
from torch import nn

from . import hub, resnet, small
from .classifier import Classifier, Spec
from .dm_wide_resnet import DMWideResNet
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
WIDE = re.compile(r"(?P<dm>dm-)?wrn-(?P<depth>\d{1,3})-(?P<width>[1-9]\d?)(?(dm)(?P<relu>-relu)?)", re.ASCII)
LISTED = f"{', '.join(ARCHITECTURES)}, wrn-DEPTH-WIDTH or dm-wrn-DEPTH-WIDTH"


def build(spec: Spec | str) -> Classifier:
    """A freshly initialised network. A bare name gives it that network's usual input and classes."""
    if isinstance(spec, str):
        spec = usual_spec(spec)
    if spec.architecture.startswith(hub.PREFIX):
        return Classifier(hub.create(spec.architecture, num_classes=spec.classes, in_chans=spec.channels), spec)
    if not (make := maker_of(spec.architecture)):
        raise ValueError(f"unknown architecture {spec.architecture!r}; use timm:NAME, {LISTED}")
    return Classifier(make(spec), spec)


def maker_of(architecture: str) -> Callable[[Spec], nn.Module] | None:
    if architecture in ARCHITECTURES or not (match := WIDE.fullmatch(architecture)):
        return ARCHITECTURES.get(architecture)
    blocks, rest = divmod(int(match["depth"]) - 4, 6)
    if rest or blocks < 1:
        raise ValueError(f"a wide ResNet's depth is 10, 16, 22 and so on in sixes, not {match['depth']}")
    width = int(match["width"])
    if not match["dm"]:
        return partial(WideResNet, blocks=blocks, width=width)
    return partial(DMWideResNet, blocks=blocks, width=width, gate=nn.ReLU if match["relu"] else nn.SiLU)


def shapes_of(spec: Spec) -> dict[str, torch.Size]:
    """Of the network's state dict, without making its weights."""
    with torch.device("meta"):
        return {name: tensor.shape for name, tensor in build(spec).network.state_dict().items()}


def usual_spec(architecture: str) -> Spec:
    if architecture.startswith(hub.PREFIX):
        return hub.spec_of(architecture)
    return Spec(architecture, channels=1, size=(28, 28)) if architecture.endswith("mnist") else Spec(architecture)
