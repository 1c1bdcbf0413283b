"""Augmentation of a whole batch of 8-bit images, on its device."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .recipe import Recipe

IMAGES_PER_POLICY = 8  # torchvision draws one AutoAugment policy for all that it is given


def augment(pixels: Tensor, recipe: Recipe) -> Tensor:
    pixels = shift_and_flip(pixels, recipe.shift, recipe.flip)
    if recipe.idbh != "none":
        from .idbh import idbh  # it imports torchvision

        pixels = idbh(pixels, erased_share=0.5 if recipe.idbh == "weak" else 1.0)
    if recipe.autoaugment:
        from torchvision.transforms import v2  # slow to import

        policy = v2.AutoAugment(v2.AutoAugmentPolicy.CIFAR10, fill=128)
        pixels = torch.cat([policy(group) for group in pixels.split(IMAGES_PER_POLICY)])
    return cut_out(pixels, recipe.cutout) if recipe.cutout else pixels


def shift_and_flip(images: Tensor, shift: int, flip: bool) -> Tensor:
    """Move each image by its own offset of up to `shift` pixels, filling with zeros, and mirror half of them."""
    count, _, height, width = images.shape
    device = images.device
    if shift:
        windows = F.pad(images, (shift,) * 4).unfold(2, height, 1).unfold(3, width, 1)
        top, left = torch.randint(2 * shift + 1, (2, count), device=device)
        images = windows[torch.arange(count, device=device), :, top, left]
    if flip:
        images = torch.where(torch.rand(count, 1, 1, 1, device=device) < 0.5, images.flip(3), images)
    return images


def cut_out(images: Tensor, side: int) -> Tensor:
    """The square's centre is anywhere in the image, so part of it may lie outside."""

    def band(length: int) -> Tensor:
        first = torch.randint(length, (len(images), 1), device=images.device) - side // 2
        offsets = torch.arange(length, device=images.device) - first
        return (offsets >= 0) & (offsets < side)

    return images.masked_fill(band(images.shape[2])[:, None, :, None] & band(images.shape[3])[:, None, None, :], 0)
