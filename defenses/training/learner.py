"""A network with its optimiser and weight average: all that an epoch changes."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from ...models import Classifier, Spec, build, load
from ...models.hardware import has_native_bf16
from .augment import augment
from .convolutions import quick_convolutions
from .data import Data, batch_shape, epoch_batches
from .methods import METHODS, Batch
from .optimisers import make_optimisers
from .processes import Team
from .recipe import Recipe
from .schedules import learning_rate

STATISTICS_SAMPLE = 2**25  # pixels


class Objective(nn.Module):
    """A method makes several passes, and DDP must see them as one."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch, recipe: Recipe) -> Tensor:
        device = batch.images.device
        in_bf16 = recipe.precision == "auto" and has_native_bf16(device)
        with torch.autocast(device.type, torch.bfloat16, in_bf16), quick_convolutions(self.model):
            return METHODS[recipe.method](self.model, batch, recipe)


class Learner:
    def __init__(self, data: Data, classes: int, recipe: Recipe, team: Team) -> None:
        self.data, self.team = data, team
        if (size := batch_shape(data, recipe)[1]) < 2 * team.size:
            raise ValueError(f"a batch of {size} is too small for {team.size} processes")
        torch.manual_seed(recipe.seed)
        self.model = load(recipe.init) if recipe.init else build(_spec(data, classes, recipe))
        if self.model.spec.classes != classes:
            raise ValueError(f"{recipe.init} has {self.model.spec.classes} classes, but the data has {classes}")
        self.model.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.objective: nn.Module = Objective(self.model)
        if team.size > 1:
            self.objective = DistributedDataParallel(self.objective)
        self.optimisers = make_optimisers(self.model, recipe)
        self.result: Classifier = copy.deepcopy(self.model) if recipe.average else self.model

    def run_epoch(self, epoch: int, recipe: Recipe) -> Iterator[float]:
        """Yields each step's loss. An epoch depends on nothing but the state before it, which makes a resume exact."""
        data, team = self.data, self.team
        count, _ = batch_shape(data, recipe)
        order = torch.Generator().manual_seed(hash((recipe.seed, epoch)))
        torch.manual_seed(hash((recipe.seed, epoch, team.rank)))
        self.model.train()
        memory: dict[str, Tensor] = {}
        for step, all_rows in enumerate(epoch_batches(data, recipe, order), (epoch - 1) * count):
            rows = all_rows[team.rank :: team.size]
            images = augment(data.pixels[rows], recipe).contiguous(memory_format=torch.channels_last) / 255
            is_extra = rows >= data.labelled if len(data.pixels) > data.labelled else None
            loss = self.objective(Batch(images, data.labels[rows], epoch, is_extra, memory), recipe)
            self.model.zero_grad()
            loss.backward()
            mean_loss = team.mean(loss.detach())
            if not mean_loss.isfinite():
                raise ValueError(f"training diverged in epoch {epoch}; lower the learning rate from {recipe.peak_lr}")
            for optimiser in self.optimisers:
                optimiser.param_groups[0]["lr"] = learning_rate(recipe, epoch, (step + 0.5) / (count * recipe.epochs))
                optimiser.step()
            if recipe.average:  # early on the window is shorter, or it would hold on to the random weights
                self._average(1 / max(1, min(recipe.average * count, step / 10)))
            yield mean_loss.item()

    def state(self) -> dict[str, Any]:
        return {name: copy.deepcopy(part.state_dict()) for name, part in self._parts().items()}

    def restore(self, state: dict[str, Any]) -> None:
        for name, part in self._parts().items():
            part.load_state_dict(copy.deepcopy(state[name]))

    def _parts(self) -> dict[str, Any]:
        averaged = {} if self.result is self.model else {"average": self.result}
        return {"model": self.model, **averaged, **{f"optimiser {i}": part for i, part in enumerate(self.optimisers)}}

    def _average(self, share: float) -> None:
        for kept, new in zip(self.result.state_dict().values(), self.model.state_dict().values(), strict=True):
            kept.copy_(kept.lerp(new, share) if new.is_floating_point() else new)


def _spec(data: Data, classes: int, recipe: Recipe) -> Spec:
    channels, *size = data.pixels.shape[1:]
    spec = Spec(recipe.architecture, classes, channels, size)
    if recipe.normalise == "data":
        sample = data.pixels[: min(data.labelled, max(1, STATISTICS_SAMPLE // data.pixels[0].numel()))] / 255
        std, mean = torch.std_mean(sample, (0, 2, 3))
        return replace(spec, mean=mean.tolist(), std=std.clamp(min=1 / 255).tolist())
    return replace(spec, mean=(0.5,), std=(0.25,)) if recipe.normalise == "centre" else spec
