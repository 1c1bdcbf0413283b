"""timm's models. It takes seconds to import, so only those who use it pay."""

from typing import Any

from torch import nn

from .classifier import Classifier, Spec

PREFIX = "timm:"
LONGEST_TIMEOUT = 24 * 3600


def create(architecture: str, **options: Any) -> nn.Module:
    import timm

    if options.get("pretrained"):
        from huggingface_hub import constants

        # People set this to a huge number to mean never, and the HTTP library overflows on it.
        constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT)
    return timm.create_model(architecture.removeprefix(PREFIX), **options)


def spec_of(architecture: str) -> Spec:
    import timm

    name = architecture.removeprefix(PREFIX)
    try:
        config = timm.get_pretrained_cfg(name)
    except RuntimeError as error:
        raise ValueError(f"timm has no model called {name!r}: {error}") from error
    if config is None:
        raise ValueError(f"timm has no model called {name!r}")
    channels, *size = config.input_size
    return Spec(architecture, config.num_classes, channels, size, config.mean, config.std)


def load_pretrained(architecture: str) -> Classifier:
    spec = spec_of(architecture)
    return Classifier(create(architecture, pretrained=True), spec)
