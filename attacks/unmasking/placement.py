"""Finding how a step has cropped, padded, turned or mirrored each image, by comparing what came out with what went in.

A placement is the affine map from the result's coordinates to the image's, as `F.affine_grid` takes it.
"""

import math
from itertools import product

import torch
from torch import Tensor
from torch.nn import functional as F

SMALLEST_SIDE, COARSE_SIDE, FINE_SIDES = 12, 12, (16, 32, 64, 128)
ZOOMS = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.12, 1.25, 1.5)
SHIFTS = tuple(step / 10 for step in range(-4, 5))
DEGREES = (-24, -12, 0, 12, 24)
PLAINLY_STILL = 0.03  # the share of a result's variance that the unmoved image leaves unexplained
UNMOVED = torch.eye(2, 3)


def placed(images: Tensor, placements: Tensor, size: tuple[int, ...]) -> Tensor:
    return F.grid_sample(images, _grid(placements, size), align_corners=False)


def are_moved(images: Tensor, results: Tensor) -> Tensor | None:
    """Each result's placement, from a wide search. None if the step leaves the images where they are."""
    if min(*images.shape[2:], *results.shape[2:]) < SMALLEST_SIDE:
        return None
    unmoved = UNMOVED.to(images).expand(len(images), 2, 3)
    before = _unexplained(images, results, unmoved)
    if before.quantile(0.9) < PLAINLY_STILL:
        return None
    starts = _all_starts().to(images)
    found = torch.cat([find(*pair, starts, tries=3) for pair in zip(images.split(8), results.split(8), strict=True)])
    pixels = (found - unmoved).abs().sum(2).amax(1) * max(images.shape[2:]) / 2
    is_better = (_unexplained(images, results, found) < 0.7 * before) & (pixels > 0.7)
    return found if is_better.float().mean() > 0.2 else None


def find(images: Tensor, results: Tensor, starts: Tensor, tries: int = 1) -> Tensor:
    """Refine the likeliest starts and keep the best. Many pictures are nearly symmetric, so mirrored ones go apart."""
    small, goals = _grey(images, COARSE_SIDE + 4), _grey(results, COARSE_SIDE).flatten(1)
    grid = _grid(starts, (COARSE_SIDE, COARSE_SIDE)).flatten(1, 2)
    views = F.grid_sample(small, grid.expand(len(images), -1, -1, -1), padding_mode="border", align_corners=False)
    misfits = _misfit(views[:, 0], goals[:, None], _inside(grid))
    mirrored = starts[:, 0, 0] < 0
    sides = [side for side in (mirrored, ~mirrored) if side.any()]
    chosen = torch.cat([starts[side][misfits[:, side].topk(tries, largest=False).indices] for side in sides], 1)
    refined = torch.stack([_refine(images, results, start) for start in chosen.unbind(1)])
    best = torch.stack([_unexplained(images, results, one) for one in refined]).argmin(0)
    return refined[best, torch.arange(len(images))]


def _refine(images: Tensor, results: Tensor, placements: Tensor) -> Tensor:
    """Gauss-Newton steps from coarse to fine (Lucas and Kanade 1981), with a free gain and offset of brightness."""
    for side in (side for side in FINE_SIDES if side < 2 * min(results.shape[2:])):
        grey, goal = _grey(images, side), _grey(results, side)
        slopes = torch.gradient(grey, spacing=(2 / grey.shape[3], 2 / grey.shape[2]), dim=(3, 2))
        layers, size = torch.cat([grey, *slopes], 1), goal.shape[2:]
        plane = F.pad(_grid(UNMOVED.to(grey)[None], size).view(-1, 2), (0, 1), value=1.0).T
        for _ in range(3):
            grid = _grid(placements, size)
            seen = F.grid_sample(layers, grid, padding_mode="border", align_corners=False).flatten(2)
            columns = torch.cat(
                [seen[:, :1], plane[2:].expand_as(seen[:, :1]), seen[:, 1:2] * plane, seen[:, 2:] * plane], 1
            )
            columns *= _inside(grid).flatten(1)[:, None]
            normal = (columns @ columns.mT).double()
            normal += torch.diag_embed(normal.diagonal(dim1=1, dim2=2) * 1e-5 + 1e-6)
            solution = torch.linalg.solve(normal, (columns @ goal.flatten(1)[..., None]).double())[..., 0]
            step = (solution[:, 2:] / solution[:, :1]).nan_to_num(0).clamp(-2 / side, 2 / side)
            placements = placements + step.view(-1, 2, 3).to(placements)
    return placements


def _unexplained(images: Tensor, results: Tensor, placements: Tensor) -> Tensor:
    goal = _grey(results, FINE_SIDES[-1])
    grid = _grid(placements, goal.shape[2:])
    seen = F.grid_sample(_grey(images, FINE_SIDES[-1]), grid, padding_mode="border", align_corners=False)
    return _misfit(seen.flatten(1), goal.flatten(1), _inside(grid).flatten(1))


def _misfit(seen: Tensor, goal: Tensor, inside: Tensor) -> Tensor:
    """One less the squared correlation, over the pixels that fall inside the image."""
    count = inside.sum(-1, keepdim=True).clamp(min=1)
    seen, goal = ((part - (part * inside).sum(-1, keepdim=True) / count) * inside for part in (seen, goal))
    explained = (seen * goal).sum(-1).square() / (seen.square().sum(-1) * goal.square().sum(-1) + 1e-12)
    return (1 - explained) / inside.mean(-1).clamp(min=1e-3)  # a small overlap is easy to fit


def _all_starts() -> Tensor:
    def start(mirror: int, zoom: float, degrees: int, x: float, y: float) -> list[list[float]]:
        cos, sin = zoom * math.cos(math.radians(degrees)), zoom * math.sin(math.radians(degrees))
        return [[mirror * cos, -sin, x], [mirror * sin, cos, y]]

    return torch.tensor([start(*choice) for choice in product((1, -1), ZOOMS, DEGREES, SHIFTS, SHIFTS)])


def _grey(images: Tensor, most: int) -> Tensor:
    size = [min(most, side) for side in images.shape[2:]]
    return F.interpolate(images.mean(1, keepdim=True), size, mode="bilinear", antialias=True)


def _grid(placements: Tensor, size: tuple[int, ...]) -> Tensor:
    return F.affine_grid(placements, [len(placements), 1, *size], align_corners=False)


def _inside(grid: Tensor) -> Tensor:
    return (grid.abs().amax(-1) < 0.96).to(grid.dtype)
