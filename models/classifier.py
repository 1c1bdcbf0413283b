"""The one shape that every model here has: [0, 1] NCHW images in, logits out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@dataclass(frozen=True)
class Spec:
    """All that is needed to rebuild a network before its weights are loaded."""

    architecture: str
    classes: int = 10
    channels: int = 3
    size: Sequence[int] = (32, 32)
    mean: Sequence[float] = (0.0,)
    std: Sequence[float] = (1.0,)


@dataclass(frozen=True)
class Guess:
    """What was assumed of a file that does not describe itself."""

    said: str
    twins: Sequence[str]  # other architectures with the same keys
    normalisation: bool
    size: bool


class Classifier(nn.Module):
    """A network with its resizing and normalisation inside, so that attacks only ever see real pixels."""

    mean: Tensor
    std: Tensor

    def __init__(
        self, network: nn.Module, spec: Spec, class_names: Sequence[str] | None = None, guess: Guess | None = None
    ) -> None:
        super().__init__()
        self.network = network
        self.spec, self.class_names, self.guess = spec, class_names, guess
        self.normalises = any(spec.mean) or any(value != 1 for value in spec.std)
        self.register_buffer("mean", torch.tensor(spec.mean).view(1, -1, 1, 1), persistent=False)
        self.register_buffer("std", torch.tensor(spec.std).view(1, -1, 1, 1), persistent=False)

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.network(self.prepared(images))
        return logits

    def prepared(self, images: Tensor) -> Tensor:
        """As the network takes them."""
        if images.ndim != 4 or (self.spec.channels and images.shape[1] not in (1, 3, self.spec.channels)):
            raise ValueError(f"expected grey or RGB images of shape [N, C, H, W], not {list(images.shape)}")
        images = images.to(self.mean.dtype)
        if self.spec.channels and images.shape[1] != self.spec.channels:
            images = images.mean(1, keepdim=True).expand(-1, self.spec.channels, -1, -1)
        if self.spec.size and images.shape[2:] != tuple(self.spec.size):
            images = F.interpolate(images, tuple(self.spec.size), mode="bilinear", antialias=True)
        return (images - self.mean) / self.std if self.normalises else images

    def with_spec(self, spec: Spec) -> Self:
        """The same network behind another resizing or normalisation."""
        return type(self)(self.network, spec, self.class_names, self.guess)


def input_size(model: nn.Module, images: Tensor) -> tuple[int, ...]:
    """The height and width that the network sees. Other modules, and own networks that state none, take the images'."""
    return tuple((isinstance(model, Classifier) and model.spec.size) or images.shape[2:])
