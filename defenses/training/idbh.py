"""IDBH (Li and Spratling 2023): augmentation that is hard and varied enough to delay robust overfitting.

All but `idbh` work on floats in [0, 1]. Each image has its own draws, and no shape depends on one.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.transforms.v2 import functional as transforms

from ...attacks.loop import per_image

MOST_CROPPED = 10 / 32  # rows and columns together, as a share of the side
ERASED_AREA, ERASED_ASPECT = (0.02, 0.33), 3.3


def idbh(pixels: Tensor, erased_share: float) -> Tensor:
    """Crop and shift, then one of eight changes of colour or shape, then random erasing."""
    # A batch comes in random order, so dealing its parts to the changes gives each image a random one.
    parts = crop_and_shift(pixels / 255).tensor_split(len(CHANGES))
    dealt = zip(torch.randperm(len(CHANGES)).tolist(), parts, strict=True)
    images = torch.cat([CHANGES[index](part) for index, part in dealt if len(part)]).clamp_(0, 1)
    return erase(images, erased_share).mul_(255).round_().to(torch.uint8)


def crop_and_shift(images: Tensor) -> Tensor:
    """Drop some rows and columns at the edges, and put what is left at a random place on black."""
    count, _, height, width = images.shape
    dropped = _up_to(images.new_full((count,), round(MOST_CROPPED * min(height, width))))
    rows = _up_to(dropped)
    for dimension, lost in ((2, rows), (3, dropped - rows)):
        length = images.shape[dimension]
        taken_from, put_at = _up_to(lost), _up_to(lost)
        sources = _along(images, dimension) + per_image(taken_from - put_at)
        images = images.gather(dimension, sources.clamp(0, length - 1).expand_as(images))
        images = images * _band(images, dimension, put_at, length - lost)
    return images


def erase(images: Tensor, share: float) -> Tensor:
    """Blank a rectangle that lies wholly inside the image, in that share of the images."""
    height, width = images.shape[2:]
    area = _uniform(images, *ERASED_AREA) * height * width
    aspect = ERASED_ASPECT ** _uniform(images, -1, 1)
    hole = per_image(_uniform(images, 0, 1) < share)
    for dimension, square in ((2, area * aspect), (3, area / aspect)):
        side = square.sqrt().round().clamp(max=images.shape[dimension])
        hole = hole & _band(images, dimension, _up_to(images.shape[dimension] - side), side)
    return images.masked_fill(hole, 0)


def _saturation(images: Tensor) -> Tensor:
    return _away_from(transforms.rgb_to_grayscale(images), images, 0.1)


def _brightness(images: Tensor) -> Tensor:
    return _away_from(torch.zeros_like(images), images, 0.5)


def _contrast(images: Tensor) -> Tensor:
    return _away_from(transforms.rgb_to_grayscale(images).mean((1, 2, 3), keepdim=True), images, 0.5)


def _sharpness(images: Tensor) -> Tensor:
    return _away_from(transforms.adjust_sharpness(images, 0), images, 0.1)


def _shear(images: Tensor) -> Tensor:
    slope, sideways = _either_way(images, 0.05, 0.15), _uniform(images, 0, 1) < 0.5
    return _warped(images, torch.ones_like(slope), slope * sideways, slope * ~sideways)


def _rotation(images: Tensor) -> Tensor:
    angle = _either_way(images, math.radians(1), math.radians(10))
    return _warped(images, angle.cos(), -angle.sin(), angle.sin())


CHANGES = (
    _saturation, _brightness, _contrast, _sharpness, transforms.autocontrast, transforms.equalize, _shear, _rotation,
)  # fmt: skip


def _away_from(plain: Tensor, images: Tensor, least: float) -> Tensor:
    return torch.lerp(plain, images, per_image(_uniform(images, least, 1.9)))


def _warped(images: Tensor, diagonal: Tensor, upper: Tensor, lower: Tensor) -> Tensor:
    aspect, zero = (
        images.shape[2] / images.shape[3],
        torch.zeros_like(diagonal),
    )  # the grid is square, whatever the image
    matrices = torch.stack([diagonal, upper * aspect, zero, lower / aspect, diagonal, zero], 1).view(-1, 2, 3)
    grid = F.affine_grid(matrices, list(images.shape), align_corners=False)
    return F.grid_sample(images, grid, "nearest", align_corners=False)


def _band(images: Tensor, dimension: int, first: Tensor, length: Tensor) -> Tensor:
    offsets = _along(images, dimension) - per_image(first)
    return (offsets >= 0) & (offsets < per_image(length))


def _along(images: Tensor, dimension: int) -> Tensor:
    positions = torch.arange(images.shape[dimension], device=images.device)
    return positions[:, None] if dimension == 2 else positions


def _uniform(images: Tensor, low: float, high: float) -> Tensor:
    return images.new_empty(len(images)).uniform_(low, high)


def _either_way(images: Tensor, low: float, high: float) -> Tensor:
    return _uniform(images, low, high).copysign(_uniform(images, -1, 1))


def _up_to(most: Tensor) -> Tensor:
    """Whole numbers from 0 to `most`, which is included."""
    return (torch.rand(most.shape, device=most.device) * (most + 1)).long()
