"""A model in a form that gradients pass through."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeVar

import torch
from torch import Tensor, nn

from ...models.calling import call
from ..moves import random_signs
from . import bridge
from .by_hand import with_gradient_of
from .following import Following, Place

SAMPLE = 13  # images to learn from; no model is likely to make batches of that size by itself
PASSES = 6
LEAST_NOISE = 4 / 255

T = TypeVar("T")


@dataclass
class Anatomy:
    """What is known of a model's insides."""

    classes: int
    bridges: dict[int, bridge.Bridge] = field(default_factory=dict)  # by the number of channels that a network takes
    batch_size: int | None = None  # set if the model makes batches of its own, whose rows we can't tell apart


class _Regrouped(Exception):
    pass


class Unmasked(nn.Module):
    """The model's own forward pass, with a backward pass through rounding and around all that has no gradient.

    With `bypass`, it goes around everything before the network. With `heads`, it returns the mean of the networks'
    logits rather than the model's answer. With `lifts_masks`, pruned activations keep their gradient.
    """

    def __init__(
        self,
        model: nn.Module,
        anatomy: Anatomy,
        *,
        bypass: bool = False,
        heads: bool = False,
        lifts_masks: bool = False,
    ) -> None:
        super().__init__()
        self.model, self.anatomy, self.bypass, self.heads = model, anatomy, bypass, heads
        self.lifts_masks = lifts_masks
        self.training = False
        self.probabilities = False  # set by a caller who has seen the outputs
        self.has_bridged = self.has_rounded = self.has_masked = False

    def forward(self, images: Tensor) -> Tensor:
        return torch.cat(self._in_batches(images, lambda part: self._run(part, self._reconnect, self.bypass)))

    def network_inputs(self, images: Tensor) -> list[tuple[Tensor, Tensor]]:
        """What reaches a network as a picture, each with the rows of `images` that it was made from."""

        def collect(rows: Tensor) -> list[tuple[Tensor, Tensor]]:
            found = []

            def keep(part: Tensor, pictures: Tensor) -> None:
                found.append((rows.expand(len(pictures)), pictures.to(images.dtype, copy=True)))

            self._run(images[rows], keep, bypass=True)
            return found

        with torch.no_grad():
            return list(chain(*self._in_batches(torch.arange(len(images), device=images.device), collect)))

    def learn(self, images: Tensor, eps: float, generator: torch.Generator) -> None:
        """Fit a bridge to each kind of network input, from its response to noise of the attack's size."""
        examples = defaultdict(list)
        for _ in range(PASSES):
            noisy = (images + max(eps, LEAST_NOISE) * random_signs(images.shape, generator).to(images)).clamp(0, 1)
            for rows, result in self.network_inputs(noisy):
                examples[result.shape[1]].append(
                    bridge.Example(images[rows].float(), noisy[rows].float(), result.float())
                )
            if sum(len(example.result) for kind in examples.values() for example in kind) >= PASSES * SAMPLE:
                break
        fitted = {channels: bridge.fit(kind) for channels, kind in examples.items()}
        self.anatomy.bridges = {channels: found for channels, found in fitted.items() if found}

    def _in_batches(self, images: Tensor, work: Callable[[Tensor], T]) -> list[T]:
        while True:
            try:
                return [work(part) for part in images.split(self.anatomy.batch_size or len(images))]
            except _Regrouped:
                self.anatomy.batch_size = SAMPLE if len(images) > SAMPLE and not self.anatomy.batch_size else 1

    def _run(self, images: Tensor, stand_in_for: Callable[[Tensor, Tensor], Tensor | None], bypass: bool) -> Tensor:
        def checked(tensor: Tensor) -> Tensor:
            if len(images) not in (1, len(tensor)):
                raise _Regrouped
            return tensor

        def reconnect(tensor: Tensor) -> Tensor:
            is_flattened = tensor.ndim in (2, 3) and tensor.shape[1:].numel() == images[0].numel()
            pictures = tensor.reshape(-1, *images.shape[1:]) if is_flattened else tensor
            stand_in = stand_in_for(images, checked(pictures)) if pictures.ndim == 4 else None
            return tensor if stand_in is None else with_gradient_of(tensor, stand_in.reshape(tensor.shape))

        following = Following(self.anatomy.classes, reconnect, self.lifts_masks)
        if not bypass:
            following.places[images] = Place.BEFORE_NETWORK
        given = images.detach() if bypass else images
        with following.watching():
            output = call(self.model, given)
        self.has_masked |= following.has_masked
        self.has_rounded |= following.has_rounded
        self.has_bridged |= following.has_rejoined
        if self.heads and following.heads:
            output = torch.cat([checked(head).reshape(-1, *output.shape) for head in following.heads]).mean(0)
        elif following.softmax and following.softmax[1] is output:
            output = following.softmax[0]  # a logarithm can't bring back what has underflowed
        return output.float().clamp(min=torch.finfo(torch.float32).tiny).log() if self.probabilities else output

    def _reconnect(self, images: Tensor, pictures: Tensor) -> Tensor | None:
        found = self.anatomy.bridges.get(pictures.shape[1])
        if found is None or not images.requires_grad:
            return None
        self.has_bridged = True
        with torch.autocast(images.device.type, enabled=False):
            return found(images.float().expand(len(pictures), -1, -1, -1), pictures.float())
