"""Random views of an image, so that a perturbation can't lean on the quirks of one surrogate.

Resizing and padding (DI, Xie et al. 2019) and block shuffling with rotation (BSR, Wang et al. 2024) are all maps of
coordinates, so one resampling does the lot, with other draws for each image.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

BLOCKS = 3


@dataclass(frozen=True)
class Variety:
    zoom: tuple[float, float]  # the share of the image's side that a view spans
    stretch: float
    shift: float
    mirrored: float  # the chance of a left-right flip
    shuffled: float  # the chance of block shuffling
    degrees: float  # the most that a shuffled strip turns


def random_view(images: Tensor, size: tuple[int, int], variety: Variety, generator: torch.Generator) -> Tensor:
    count, (height, width) = len(images), size

    def uniform(low: float, high: float, *shape: int) -> Tensor:
        return images.new_empty((count, *shape)).uniform_(low, high, generator=generator)

    shuffled = uniform(0, 1) < variety.shuffled
    y, strip, strip_centre = _shuffled_axis(height, uniform(1, 2, BLOCKS), uniform(0, 1, BLOCKS), shuffled)
    x, _, _ = _shuffled_axis(width, uniform(1, 2, BLOCKS, BLOCKS), uniform(0, 1, BLOCKS, BLOCKS), shuffled[:, None])
    x = x[torch.arange(count, device=images.device)[:, None], strip]  # each row takes the columns of its strip
    angle = (uniform(-1, 1, BLOCKS) * shuffled[:, None] * math.radians(variety.degrees)).gather(1, strip)[..., None]
    from_centre = (y - strip_centre)[..., None]
    grid = torch.stack(
        [
            x * angle.cos() - from_centre * angle.sin(),
            x * angle.sin() + from_centre * angle.cos() + strip_centre[..., None],
        ],
        dim=3,
    )
    if height == width:  # half of the images are cut into columns first
        grid = torch.where(uniform(0, 1, 1, 1, 1) < 0.5, grid.transpose(1, 2).flip(3), grid)

    narrowest, widest = map(math.log, variety.zoom)
    span = (uniform(narrowest, widest, 1) + uniform(-variety.stretch, variety.stretch, 2)).exp()
    offset = uniform(-1, 1, 2) * ((1 - span).abs() + variety.shift)
    span[:, 0] *= torch.where(uniform(0, 1) < variety.mirrored, -1, 1)
    return F.grid_sample(images, torch.addcmul(offset[:, None, None], grid, span[:, None, None]), align_corners=False)


def _shuffled_axis(length: int, sizes: Tensor, keys: Tensor, shuffled: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Cut [-1, 1] into blocks, reordered by `keys`. For each pixel: its source, its block and that block's centre."""
    sizes = 2 * sizes / sizes.sum(-1, keepdim=True)
    order = torch.where(shuffled[..., None], keys.argsort(-1), torch.arange(BLOCKS, device=keys.device))
    source_ends, sizes = (sizes.cumsum(-1) - 1).gather(-1, order), sizes.gather(-1, order)
    ends = sizes.cumsum(-1) - 1
    pixels = (
        ((2 * torch.arange(length, device=keys.device) + 1) / length - 1).to(sizes).expand(*sizes.shape[:-1], length)
    )
    block = torch.searchsorted(ends, pixels.contiguous()).clamp_(max=BLOCKS - 1)
    return pixels + (source_ends - ends).gather(-1, block), block, (source_ends - sizes / 2).gather(-1, block)
