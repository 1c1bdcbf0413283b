"""Augmentation of a whole batch, on its device."""

import torch
from torch import Tensor
from torch.nn import functional as F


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
