"""A differentiable likeness of whatever stands between the images and a network, fitted to examples of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from . import placement

FILTER_SIDE, WINDOW = 5, 32  # the filter is fitted on the middle of each picture
MOST_COLOURS = 4  # more channels than this are a code, such as a thermometer's
LEVELS = 12
SURE = 3  # standard errors


@dataclass(frozen=True)
class Example:
    clean: Tensor
    noisy: Tensor
    result: Tensor  # what the network was given for `noisy`


@dataclass(frozen=True)
class Bridge:
    """It moves the images as the step did this time, and then filters them as the step does on average."""

    placements: Tensor | None  # those seen so far, if the step moves images
    weight: Tensor

    def __call__(self, images: Tensor, result: Tensor) -> Tensor:
        found = None if self.placements is None else placement.find(images.detach(), result, self.placements)
        return F.conv2d(_features(images, found, result), self.weight, padding=self.weight.shape[-1] // 2)


def fit(examples: Sequence[Example]) -> Bridge | None:
    """None if the network's input does not respond to the noise in any way that a bridge could follow."""
    size = examples[0].result.shape[2:]
    placements = placement.are_moved(
        torch.cat([example.noisy for example in examples]),
        torch.cat([_resized(example.result, size) for example in examples]),
    )
    counts = [len(example.noisy) for example in examples]
    parts = [None] * len(examples) if placements is None else placements.split(counts)
    side = FILTER_SIDE if examples[0].result.shape[1] <= MOST_COLOURS else 1
    rows = [_rows(example, part, side) for example, part in zip(examples, parts, strict=True)]
    inputs, outputs = (torch.cat(table).double() for table in zip(*rows, strict=True))

    # The clean images are among the inputs, so that the noisy ones' weights are the response to a perturbation alone.
    inputs, outputs = inputs - inputs.mean(0), outputs - outputs.mean(0)
    normal = inputs.T @ inputs
    inverse = torch.linalg.inv(normal + (1e-7 * normal.diagonal().mean() + 1e-12) * torch.eye(len(normal)).to(normal))
    weights = inverse @ (inputs.T @ outputs)
    errors = (inverse.diagonal()[:, None] * (outputs - inputs @ weights).square().mean(0)).sqrt()
    weights = (weights * (weights.abs() > SURE * errors))[: len(weights) // 2]
    if not weights.any():
        return None
    return Bridge(placements, weights.T.reshape(outputs.shape[1], -1, side, side).to(examples[0].noisy).contiguous())


def _rows(example: Example, placements: Tensor | None, side: int) -> tuple[Tensor, Tensor]:
    def table(pictures: Tensor, side: int) -> Tensor:
        top, left = (max(0, length - WINDOW) // 2 for length in pictures.shape[2:])
        middle = pictures[..., top : top + WINDOW, left : left + WINDOW]
        return F.unfold(middle, side, padding=side // 2).mT.flatten(0, 1)

    inputs = torch.cat([_features(part, placements, example.result) for part in (example.noisy, example.clean)], 1)
    return table(inputs, side), table(example.result, 1)


def _features(images: Tensor, placements: Tensor | None, result: Tensor) -> Tensor:
    size = result.shape[2:]
    moved = _resized(images, size) if placements is None else placement.placed(images, placements, size)
    if result.shape[1] <= MOST_COLOURS:
        return moved
    levels = (torch.arange(LEVELS).to(moved).view(-1, 1, 1) + 0.5) / LEVELS
    return torch.sigmoid(2 * LEVELS * (moved[:, :, None] - levels)).flatten(1, 2)


def _resized(images: Tensor, size: torch.Size) -> Tensor:
    return images if images.shape[2:] == size else F.interpolate(images, size, mode="bilinear", antialias=True)
