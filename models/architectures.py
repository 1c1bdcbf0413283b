"""Networks by name."""

from collections.abc import Callable
from functools import partial

from torch import nn

from . import small
from .classifier import Classifier, Spec

ARCHITECTURES: dict[str, Callable[[Spec], nn.Module]] = {
    "convnet-16": partial(small.convnet, width=16),
    "convnet-32": partial(small.convnet, width=32),
    "convnet-64": partial(small.convnet, width=64),
    "fast-mnist": small.fast_mnist,
    "trades-mnist": small.trades_mnist,
    "gairat-small": small.gairat_small,
}


def build(spec: Spec) -> Classifier:
    """A freshly initialised network."""
    if spec.architecture not in ARCHITECTURES:
        raise ValueError(f"unknown architecture {spec.architecture!r}; choose from {', '.join(ARCHITECTURES)}")
    return Classifier(ARCHITECTURES[spec.architecture](spec), spec)
