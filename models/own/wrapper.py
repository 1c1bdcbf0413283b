"""An own network as a Classifier."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from ..calling import call
from ..classifier import Classifier, Guess, Spec
from ..inference import evaluating
from ..published.layouts import SIDES
from .source_files import described


class OwnClassifier(Classifier):
    """Where its spec has no channels or size, the network gets images as they come."""

    def __init__(
        self, network: nn.Module, spec: Spec, class_names: Sequence[str] | None = None, guess: Guess | None = None
    ) -> None:
        super().__init__(network, spec, class_names, guess)
        self.training = False  # set directly, since eval() would also change the caller's network
        self.takes_channels_last = False  # quicker, but view() refuses it
        self.order: list[int] | None = None  # of its outputs, as we can't tell which layer makes them
        self.files: dict[str, str] = {}  # of its code, by their place in its project
        if (weight := next((p for p in network.parameters() if p.is_floating_point()), None)) is not None:
            self.mean, self.std = (values.to(weight.device, weight.dtype) for values in (self.mean, self.std))

    def forward(self, images: Tensor) -> Tensor:
        images = self.prepared(images)
        if not self.takes_channels_last:  # contiguous() would leave the strides of a single channel as they are
            images = images.clone(memory_format=torch.contiguous_format)
        logits = call(self.network, images)
        return torch.stack([logits[:, index] for index in self.order], 1) if self.order else logits

    def train(self, mode: bool = True) -> Self:
        with suppress(NotImplementedError):  # an exported module's mode is part of its graph
            super().train(mode)
        return self

    def to(self, *arguments: Any, **options: Any) -> Self:
        if not self.takes_channels_last:
            options.pop("memory_format", None)
        return super().to(*arguments, **options)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        for parameter in (one for one in self.parameters() if not one.is_leaf):  # as TorchScript copies them
            parameter.detach_().requires_grad_()

    def with_spec(self, spec: Spec) -> Self:
        other = super().with_spec(spec)
        other.takes_channels_last, other.order, other.files = self.takes_channels_last, self.order, self.files
        return other


def wrapped(network: nn.Module, spec: Spec, shape: Sequence[int] | None) -> OwnClassifier:
    """Tries the network, to count its classes. What `spec` leaves open is taken from the images' `shape`, if known."""
    errors: list[tuple[tuple[int, ...], Exception]] = []
    with evaluating(network), torch.no_grad(), torch.random.fork_rng(devices=[]):
        for tried in _shapes(spec, shape):
            model = OwnClassifier(network, spec)
            images = model.mean.new_full((2, *tried), 0.5)
            try:
                classes = call(network, images).shape[1]
            except Exception as error:  # its code can raise anything
                errors.append((tried, error))
                continue
            found = replace(spec, channels=tried[0], size=tried[1:]) if shape else spec
            model = OwnClassifier(network, replace(found, classes=classes))
            model.takes_channels_last = _takes_channels_last(network, images)
            return model
    if not shape and not spec.size and (parameters := list(network.parameters())):  # it is for images of a rare size
        return OwnClassifier(network, replace(spec, classes=math.prod(parameters[-1].shape[:1])))
    tried, cause = errors[0]
    raise ValueError(
        f"the network fails on images of shape {list(tried)}: {described(cause)}\n"
        "If it is for another size, state --input-size (in Python, input_size=)."
    ) from cause


def _shapes(spec: Spec, shape: Sequence[int] | None) -> Iterator[tuple[int, ...]]:
    known = spec.size or (shape and shape[1:])
    for size in [known] if known else [(side, side) for side in SIDES]:
        for channels in [spec.channels] if spec.channels else dict.fromkeys([*(shape or ())[:1], 3, 1]):
            yield channels, *size


def _takes_channels_last(network: nn.Module, images: Tensor) -> bool:
    try:
        tensors = (*network.named_parameters(), *network.named_buffers())
        laid_out = {name: t.to(memory_format=torch.channels_last) for name, t in tensors if t.ndim > 3}
        torch.func.functional_call(network, laid_out, images.to(memory_format=torch.channels_last))
    except Exception:  # its code can raise anything
        return False
    return True
