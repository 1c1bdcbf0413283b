"""The model under attack: quick for the search, exact for the verdict, and unchanged afterwards."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TypeVar

import torch
from torch import Tensor, nn

from ..models import Ensemble
from ..models.hardware import best_device
from ..models.inference import batch_size_for, device_of, evaluating
from .fast_path import FastPath
from .gradients import loss_probe, mean_probe
from .loop import Probe
from .losses import Loss, cross_entropy, succeeded, unsaturated_cross_entropy

Model = nn.Module | Sequence[nn.Module]
Forward = Callable[[Tensor], Tensor]
T = TypeVar("T")

# Pixels times convolution weights. Below this, a pass is so short that the fast path's bookkeeping would slow it.
FAST_WORK = 250_000_000
FOLDING_PASSES = 8  # folding costs about as much as one image's pass


class Victim:
    def __init__(self, model: nn.Module, images: Tensor, highest_label: int, *, passes: int, fast: bool) -> None:
        self.model, self.highest_label = model, highest_label
        parameters = list(model.parameters())
        self.device, self.batch_size = device_of(parameters, images), batch_size_for(parameters, images)
        self.dtype = next((p.dtype for p in parameters if p.is_floating_point()), None)
        self.votes = 1  # more for a random model, so that a lucky draw is no success
        self._arguments = images, highest_label, passes, fast
        self._shortcut = _shortcut(model, parameters, images, passes) if fast else None

    @cached_property
    def members(self) -> list[tuple["Victim", float]]:
        """An ensemble's members with their weights, or just this model."""
        if not isinstance(self.model, Ensemble):
            return [(self, 1.0)]
        images, highest_label, passes, fast = self._arguments
        members = (Victim(member, images, highest_label, passes=passes, fast=fast) for member in self.model.members)
        return list(zip(members, self.model.weights, strict=True))

    def exact(self, points: Tensor) -> Tensor:
        """Logits in the model's own precision."""
        return self._checked(self.model(points.to(self.dtype or points.dtype)), points)

    def quick(self, points: Tensor) -> Tensor:
        return self._checked(self._shortcut(points), points) if self._shortcut else self.exact(points)

    def judge(self, points: Tensor, labels: Tensor, targeted: bool = False) -> tuple[Tensor, Tensor]:
        """Whether each point is a success, and its exact logits."""
        with torch.no_grad():
            draws = [self.exact(points) for _ in range(self.votes)]
        wins = torch.stack([succeeded(logits, labels, targeted) for logits in draws]).sum(0)
        return 2 * wins > self.votes, torch.stack(draws).mean(0).to(points.dtype)

    def probe(
        self,
        loss: Loss,
        labels: Tensor,
        targeted: bool = False,
        *,
        eot: int = 1,
        exact: bool = False,
        transform: Forward = lambda points: points,
    ) -> Probe:
        """`eot` averages over that many draws of a random model or transform (Athalye et al. 2018)."""
        if isinstance(self.model, Ensemble) and self.model.fuse == "losses":
            if loss is unsaturated_cross_entropy:  # it stands in for one cross-entropy, but would reweigh a sum of them
                loss = cross_entropy
            probes = [one.probe(loss, labels, targeted, exact=exact, transform=transform) for one, _ in self.members]
            return mean_probe([mean_probe(probes, self.model.weights)] * eot)
        forward = self.exact if exact else self.quick
        probe = loss_probe(lambda points: forward(transform(points)), loss, labels, targeted)
        return mean_probe([lambda points, rows: self.attempt(lambda: probe(points, rows))] * eot)

    def attempt(self, work: Callable[[], T]) -> T:
        """A model that can't take the fast path is run as it is."""
        if self._shortcut:
            with suppress(RuntimeError, TypeError, AssertionError):
                return work()
            self._shortcut = None
        return work()

    def _checked(self, logits: Tensor, points: Tensor) -> Tensor:
        if not isinstance(logits, Tensor) or logits.ndim != 2 or len(logits) != len(points) or logits.shape[1] < 2:
            got = list(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise ValueError(f"the model must return logits of shape [N, classes], not {got}")
        if self.highest_label >= logits.shape[1]:
            raise ValueError(
                f"label {self.highest_label} is out of range: the model has {logits.shape[1]} classes from 0"
            )
        return logits


def as_module(model: Model) -> nn.Module:
    if isinstance(model, nn.Module):
        return model
    if isinstance(model, list | tuple):
        return Ensemble(model)
    raise TypeError(f"the model must be a torch module or a list of them, not {type(model).__name__}")


@contextmanager
def open_victim(model: Model, images: Tensor, labels: Tensor, *, passes: int, fast: bool = True) -> Iterator[Victim]:
    """`passes` is roughly how often each image will go through the model."""
    module = as_module(model)
    with torch.inference_mode(False), evaluating(module):
        yield Victim(_on_best_device(module, images), images, int(labels.max()), passes=passes, fast=fast)


def _on_best_device(model: nn.Module, images: Tensor) -> nn.Module:
    """A copy on the GPU, if there is one and the model works there."""
    device = best_device()
    if device.type == "cuda" and device_of(list(model.parameters()), images).type == "cpu":
        with suppress(RuntimeError, TypeError), torch.no_grad():
            moved = copy.deepcopy(model).to(device)
            moved(images[:1].to(device))
            return moved
    return model


def _shortcut(model: nn.Module, parameters: list[nn.Parameter], images: Tensor, passes: int) -> Forward | None:
    """The quickest way to run this model on these images, if that is not simply calling it."""
    work = images.numel() // images.shape[1] * sum(p.numel() for p in parameters if p.ndim == 4)
    if not work or any(p.dtype != torch.float32 for p in parameters):
        return None
    if work >= FAST_WORK:
        first = next((module for module in model.modules() if isinstance(module, nn.Conv2d)), None)
        if first is None or work >= FAST_WORK * min(4, math.prod(first.stride)):
            return FastPath(model, device_of(parameters, images), fold=passes * len(images) >= FOLDING_PASSES).run
    if len(images) == 1:
        return None
    return lambda points: model(points.to(torch.float32, memory_format=torch.channels_last, copy=True))
