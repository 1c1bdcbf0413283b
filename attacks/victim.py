"""The model under attack: quick for the search, exact for the verdict, and unchanged afterwards."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from typing import TypeVar

import torch
from torch import Tensor, nn

from ..models import Ensemble
from ..models.calling import call
from ..models.inference import batch_size_for, device_of, evaluating, uncompiled
from ..models.memory import tolerating
from ..models.moving import on_best_device
from ..models.precision import true_fp32
from .fast_path import FastPath
from .fast_path.replay import Replayed
from .gradients import loss_probe, mean_probe
from .loop import Probe
from .losses import Loss, cross_entropy, succeeded, unsaturated_cross_entropy

Model = nn.Module | Sequence[nn.Module]
Forward = Callable[[Tensor], Tensor]
T = TypeVar("T")

# Pixels times convolution weights. Below this, a pass is so short that the fast path's bookkeeping would slow it.
FAST_WORK = 250_000_000
FOLDING_PASSES = 8  # folding costs about as much as one image's pass
GPU_FAST_WORK = 4000 * FAST_WORK  # the same on a GPU, for passes that are not replayed
REPLAYED_PASSES = 4  # recording costs about this many


class Victim:
    def __init__(self, model: nn.Module, images: Tensor, highest_label: int, *, passes: int, fast: bool) -> None:
        self.model, self.highest_label = model, highest_label
        parameters = list(model.parameters())
        self.device, self.batch_size = device_of(parameters, images), batch_size_for(parameters, images)
        self.dtype = next((p.dtype for p in parameters if p.is_floating_point()), None)
        self._checked = partial(_check_classes, highest_label)
        self.is_random = False  # set by those who know, so that a lucky draw is no success
        self._arguments = images, highest_label, passes, fast
        self._shortcut = self._choose_shortcut(parameters, images, passes) if fast else None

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
        return self._checked(call(self.model, points.to(self.dtype or points.dtype)))

    def quick(self, points: Tensor) -> Tensor:
        """For gradients, use `probe`."""
        return self._checked(self._shortcut(points)) if self._shortcut else self.exact(points)

    def judge(self, points: Tensor, labels: Tensor, targeted: bool = False) -> tuple[Tensor, Tensor]:
        """Whether each point is a success, and its exact logits."""
        with torch.no_grad():
            logits = self.exact(points)
        return succeeded(logits, labels, targeted), logits.to(points.dtype)

    def confirm(self, points: Tensor, labels: Tensor, targeted: bool) -> Tensor:
        """The verdict alone."""
        return self.judge(points, labels, targeted)[0]

    def probe(
        self,
        loss: Loss,
        labels: Tensor,
        targeted: bool = False,
        *,
        eot: int = 1,
        exact: bool = False,
        transform: Forward | None = None,
    ) -> Probe:
        """`eot` averages over that many draws of a random model or transform (Athalye et al. 2018)."""
        if isinstance(self.model, Ensemble) and self.model.fuse == "losses":
            if loss is unsaturated_cross_entropy:  # it stands in for one cross-entropy, but would reweigh a sum of them
                loss = cross_entropy
            probes = [one.probe(loss, labels, targeted, exact=exact, transform=transform) for one, _ in self.members]
            return mean_probe([mean_probe(probes, self.model.weights)] * eot)
        forward = self.exact if exact else self.quick
        plain = loss_probe(lambda points: forward(transform(points) if transform else points), loss, labels, targeted)

        def probe(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            if isinstance(self._shortcut, Replayed) and not exact:
                return self._shortcut.probe(loss, labels, targeted, transform)(points, rows)
            return plain(points, rows)

        return mean_probe([lambda points, rows: self.attempt(lambda: probe(points, rows))] * eot)

    def attempt(self, work: Callable[[], T]) -> T:
        """A model that can't take the fast path is run as it is."""
        if self._shortcut:
            with tolerating(RuntimeError, TypeError, AssertionError):
                return work()
            self._shortcut = None
        return work()

    def _choose_shortcut(self, parameters: list[nn.Parameter], images: Tensor, passes: int) -> Forward | None:
        model, dtype, form = self.model, self.dtype, quickest_form(self.model, parameters, images, passes)
        if not parameters or self.device.type != "cuda":
            return form
        # TorchScript hides its state, and goes on compiling while it runs.
        if passes < REPLAYED_PASSES or any(isinstance(part, torch.jit.ScriptModule) for part in model.modules()):
            return form if _work(parameters, images) >= GPU_FAST_WORK else None
        is_fast = isinstance(form, FastPath)
        return Replayed(model, lambda points: call(model, points.to(dtype or points.dtype)), self._checked, is_fast)


def _check_classes(highest_label: int, logits: Tensor) -> Tensor:
    if highest_label >= logits.shape[1]:
        raise ValueError(f"label {highest_label} is out of range: the model has {logits.shape[1]} classes from 0")
    return logits


def as_module(model: Model) -> nn.Module:
    if isinstance(model, nn.Module):
        return model
    if isinstance(model, torch.export.ExportedProgram):
        return model.module()
    if isinstance(model, list | tuple):
        return Ensemble(model)
    raise TypeError(f"the model must be a torch module or a list of them, not {type(model).__name__}")


@contextmanager
def open_victim(
    model: Model, images: Tensor, labels: Tensor, *, passes: int, fast: bool = True, may_move: bool = True
) -> Iterator[Victim]:
    """`passes` is roughly how often each image will go through the model."""
    module = as_module(model)
    with torch.inference_mode(False), evaluating(module), uncompiled(), ExitStack() as stack:
        if may_move:
            stack.enter_context(on_best_device(module, images))
        victim = Victim(module, images, int(labels.max()), passes=passes, fast=fast)
        with true_fp32(victim.device):
            yield victim


def quickest_form(model: nn.Module, parameters: list[nn.Parameter], images: Tensor, passes: int) -> Forward | None:
    """The quickest way to run this model's layers on these images, if that is not simply calling it."""
    work = _work(parameters, images)
    if not work or any(p.dtype != torch.float32 for p in parameters):
        return None
    if work >= FAST_WORK:
        first = next((module for module in model.modules() if isinstance(module, nn.Conv2d)), None)
        if first is None or work >= FAST_WORK * min(4, math.prod(first.stride)):
            return FastPath(model, device_of(parameters, images), fold=passes * len(images) >= FOLDING_PASSES)
    if len(images) == 1:
        return None
    return lambda points: call(model, points.to(torch.float32, memory_format=torch.channels_last))


def _work(parameters: list[nn.Parameter], images: Tensor) -> int:
    return images.numel() // images.shape[1] * sum(p.numel() for p in parameters if p.ndim == 4)
