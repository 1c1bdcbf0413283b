"""Pretrained timm models."""

from typing import Any

import torch

from .classifier import Classifier, Spec


def load_timm(name: str) -> Classifier:
    import timm  # takes seconds, so only those who use it pay

    if not timm.is_model(name):
        raise ValueError(f"timm has no model called {name!r}")
    with torch.random.fork_rng(devices=[]):
        network = timm.create_model(name, pretrained=True)
    config: Any = network.pretrained_cfg
    channels, *size = config["input_size"]
    spec = Spec(f"timm:{name}", config["num_classes"], channels, size, config["mean"], config["std"])
    return Classifier(network, spec)
