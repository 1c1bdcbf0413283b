"""A network with its optimiser and weight average: all that an epoch changes."""

import copy
import math
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ...models import Classifier, Spec, build
from ...models.hardware import has_native_bf16, runs_ahead
from ...models.own.wrapper import OwnClassifier
from ...models.precision import true_fp32
from .augment import augment
from .convolutions import quick_convolutions
from .data import Data, batch_shape, epoch_batches
from .methods import METHODS, TrainingBatch
from .optimisers import make_optimisers
from .processes import Team
from .recipe import Recipe
from .replay import ReplayedStep, Step
from .schedules import learning_rate

STATISTICS_SAMPLE = 2**25  # pixels
LOOK_EVERY = 32  # steps, on a GPU: reading a loss means waiting for it
REPLAYED_STEPS = 8  # in a shorter epoch, recording would not pay


class Objective(nn.Module):
    """A method makes several passes, and DDP must see them as one."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: TrainingBatch, recipe: Recipe) -> Tensor:
        device = batch.images.device
        in_bf16 = recipe.precision == "auto" and has_native_bf16(device)
        with torch.autocast(device.type, torch.bfloat16, in_bf16), quick_convolutions(self.model):
            return METHODS[recipe.method](self.model, batch, recipe)


class Learner:
    def __init__(self, data: Data, classes: int, recipe: Recipe, team: Team, start: Classifier | None = None) -> None:
        self.data, self.team = data, team
        if (size := batch_shape(data, recipe)[1]) < 2 * team.size:
            raise ValueError(f"a batch of {size} is too small for {team.size} processes")
        torch.manual_seed(recipe.seed)
        self.model = build(_spec(data, classes, recipe)) if start is None else copy.deepcopy(start)
        self.model.guess = None  # training makes it true
        if self.model.spec.classes != classes:
            raise ValueError(
                f"{recipe.init or 'start'} has {self.model.spec.classes} classes, but the data has {classes}"
            )
        self.model.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.objective: nn.Module = Objective(self.model)
        if team.size > 1:
            is_own = isinstance(self.model, OwnClassifier)  # people's networks often have layers that they don't use
            self.objective = DistributedDataParallel(self.objective, find_unused_parameters=is_own)
        self.optimisers = make_optimisers(self.model, recipe)
        self.result: Classifier = copy.deepcopy(self.model) if recipe.average else self.model

    def run_epoch(self, epoch: int, recipe: Recipe) -> Iterator[float]:
        """Yields each step's loss. An epoch depends on nothing but the state before it, which makes a resume exact."""
        data, team = self.data, self.team
        count, _ = batch_shape(data, recipe)
        order = torch.Generator().manual_seed(hash((recipe.seed, epoch)))
        torch.manual_seed(hash((recipe.seed, epoch, team.rank)))
        self.model.train()
        memory: dict[str, Any] = {}
        losses: list[Tensor] = []
        between_looks = LOOK_EVERY if runs_ahead(team.device) else 1
        weights = [list(model.state_dict().values()) for model in (self.result, self.model)]
        descend: Step = partial(self._gradients, recipe=recipe)
        if team.device.type == "cuda" and team.size == 1 and count >= REPLAYED_STEPS:
            descend = ReplayedStep(descend, self.model)
        for step, all_rows in enumerate(epoch_batches(data, recipe, order), (epoch - 1) * count):
            rows = all_rows[team.rank :: team.size]
            images = augment(data.pixels[rows], recipe).contiguous(memory_format=torch.channels_last) / 255
            is_extra = rows >= data.labelled if len(data.pixels) > data.labelled else None
            losses.append(team.mean(descend(TrainingBatch(images, data.labels[rows], epoch, is_extra, memory))))
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = learning_rate(recipe, epoch, (step + 0.5) / (count * recipe.epochs))
                optimiser.step()
            if recipe.average:  # early on the window is shorter, or it would hold on to the random weights
                _average(weights[0], weights[1], 1 / max(1, min(recipe.average * count, step / 10)))
            if len(losses) == between_looks or step + 1 == epoch * count:
                values, losses = torch.stack(losses).tolist(), []
                if not all(map(math.isfinite, values)):
                    raise ValueError(
                        f"training diverged in epoch {epoch}; lower the learning rate from {recipe.peak_lr}"
                    )
                yield from values

    def _gradients(self, batch: TrainingBatch, recipe: Recipe) -> Tensor:
        with true_fp32(self.team.device) if recipe.precision == "fp32" else nullcontext():
            try:
                loss: Tensor = self.objective(batch, recipe)
                self.model.zero_grad()
                loss.backward()
            except torch.OutOfMemoryError as error:  # halves would have other batch statistics: another recipe
                raise ValueError(f"the GPU ran out of memory; lower the batch size from {recipe.batch_size}") from error
        return loss.detach()

    def state(self) -> dict[str, Any]:
        return {name: copy.deepcopy(part.state_dict()) for name, part in self._parts().items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(copy.deepcopy(state[name]))

    def _parts(self) -> dict[str, Any]:
        averaged = {} if self.result is self.model else {"average": self.result}
        return {"model": self.model, **averaged, **{f"optimiser {i}": part for i, part in enumerate(self.optimisers)}}


def _average(kept: list[Tensor], new: list[Tensor], share: float) -> None:
    ours, theirs = ([tensor for tensor in tensors if tensor.is_floating_point()] for tensors in (kept, new))
    torch._foreach_lerp_(ours, theirs, share)
    if counts := [tensor for tensor in kept if not tensor.is_floating_point()]:
        torch._foreach_copy_(counts, [tensor for tensor in new if not tensor.is_floating_point()])


def _spec(data: Data, classes: int, recipe: Recipe) -> Spec:
    channels, *size = data.pixels.shape[1:]
    spec = Spec(recipe.architecture, classes, channels, size)
    if recipe.normalise == "data":
        sample = data.pixels[: min(data.labelled, max(1, STATISTICS_SAMPLE // data.pixels[0].numel()))] / 255
        std, mean = torch.std_mean(sample, (0, 2, 3))
        return replace(spec, mean=mean.tolist(), std=std.clamp(min=1 / 255).tolist())
    return replace(spec, mean=(0.5,), std=(0.25,)) if recipe.normalise == "centre" else spec
