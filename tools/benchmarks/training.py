"""`train` against a plain fp32 PyTorch loop with a DataLoader, on the same network and method."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms import v2

from ... import defenses, models
from ...defenses import Recipe
from ...models.hardware import best_device
from ..datasets.arrays import Arrays
from .common import Row, timed

METHODS = ("standard", "fast-fgsm", "madry", "trades")


class Augmented(Dataset[tuple[Tensor, int]]):
    def __init__(self, data: Arrays) -> None:
        self.pixels, self.labels = torch.tensor(data.pixels).permute(0, 3, 1, 2), data.labels.tolist()
        self.transform = v2.Compose([v2.RandomCrop(data.pixels.shape[1:3], padding=4), v2.RandomHorizontalFlip()])

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.transform(self.pixels[index]) / 255, self.labels[index]


def compare(data: Arrays, architecture: str, steps: int, repeats: int) -> Iterator[Row]:
    """The median epoch of each, taken in turns, with crops and flips, after both have warmed up on a batch."""

    def first(count: int) -> Arrays:
        return replace(data, pixels=data.pixels[: max(128, count)], labels=data.labels[: max(128, count)])

    for method in METHODS:
        recipe = Recipe(method, architecture, epochs=1, lr=0.01, shift=4, flip=True, held_out=0)  # type: ignore[arg-type]
        recipe = recipe if method == "fast-fgsm" else replace(recipe, steps=steps)
        sides: dict[str, Callable[[Arrays, Recipe], None]] = {"ours": _ours, "plain": _plain}
        if best_device().type == "cuda":  # there, the DataLoader alone can take longer than the network
            sides["plain, no loader"] = partial(_plain, with_loader=False)
        for side in sides.values():
            side(first(128), recipe)
        epoch = first(len(data.labels) // 5) if method in ("madry", "trades") else data  # they are that much slower
        turns = [[timed(partial(side, epoch, recipe))[1] for side in sides.values()] for _ in range(repeats)]
        seconds = dict(zip(sides, map(median, zip(*turns, strict=True)), strict=True))
        row = {name: round(value, 2) for name, value in seconds.items()}
        yield {"method": method, **row, "speed-up": round(seconds["plain"] / seconds["ours"], 2)}


def _ours(data: Arrays, recipe: Recipe) -> None:
    defenses.train(data.pixels, data.labels, data.classes, recipe)


def _plain(data: Arrays, recipe: Recipe, with_loader: bool = True) -> None:
    """Without the loader, the images wait on the device and are not augmented."""
    height, width, channels = data.pixels.shape[1:]
    spec = models.Spec(recipe.architecture, data.classes, channels, (height, width), (0.5,), (0.25,))
    model = models.build(spec).to(best_device())
    optimiser = torch.optim.SGD(
        model.parameters(), recipe.peak_lr, 0.9, weight_decay=recipe.weight_decay, nesterov=True
    )
    batches: Iterable[Any] = DataLoader(Augmented(data), recipe.batch_size, shuffle=True, drop_last=True)
    if not with_loader:
        pixels, answers = (torch.tensor(part, device=best_device()) for part in (data.pixels, data.labels))
        pixels = pixels.permute(0, 3, 1, 2).contiguous() / 255
        batches = zip(pixels.split(recipe.batch_size), answers.split(recipe.batch_size), strict=True)
    for images, labels in batches:
        loss = _plain_loss(model, images.to(best_device()), labels.to(best_device()), recipe)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()


def _plain_loss(model: nn.Module, images: Tensor, labels: Tensor, recipe: Recipe) -> Tensor:
    if recipe.method == "standard":
        return F.cross_entropy(model(images), labels)
    model.train(recipe.method == "fast-fgsm")
    is_trades, eps = recipe.method == "trades", recipe.eps
    if is_trades:
        with torch.no_grad():
            clean = model(images).softmax(1)
    points = images + (0.001 * torch.randn_like(images) if is_trades else torch.empty_like(images).uniform_(-eps, eps))
    for _ in range(recipe.attack_steps):
        logits = model(points.requires_grad_())
        loss = F.kl_div(logits.log_softmax(1), clean, reduction="sum") if is_trades else F.cross_entropy(logits, labels)
        points = points.detach() + recipe.attack_step_size * torch.autograd.grad(loss, points)[0].sign()
        points = points.clamp(images - eps, images + eps).clamp(0, 1)
    model.train()
    if not is_trades:
        return F.cross_entropy(model(points), labels)
    attacked, logits = model(points).log_softmax(1), model(images)
    return F.cross_entropy(logits, labels) + recipe.beta * F.kl_div(attacked, logits.softmax(1), reduction="batchmean")
