"""Refuse inputs that would make an attack silently wrong."""

import torch
from torch import Tensor

from .norms import LINF, NORMS, Norm, named

# The attacks that don't suit every norm, by their names on the command line.
ONLY_IN = {
    **dict.fromkeys(("pgd+", "carlini-wagner", "cosmos", "arrival"), ("linf",)),
    **dict.fromkeys(("momentum-fgsm", "pgd-20", "margin-pgd", "apgd", "eot", "autoattack"), ("linf", "l2", "l1")),
    "transfer": ("linf", "l2"),
    "sparse-pgd": ("l0",),
}


def check_images(images: Tensor) -> None:
    if not isinstance(images, Tensor):
        raise TypeError("images and labels must be torch tensors")
    if images.ndim != 4:
        raise ValueError(f"images must have shape [N, C, H, W], not {list(images.shape)}")
    if images.shape[3] in (1, 3) and images.shape[1] > 4:
        raise ValueError(f"images of shape {list(images.shape)} look channels-last; pass images.permute(0, 3, 1, 2)")
    if not images.is_floating_point():
        raise ValueError(f"images must be floats in [0, 1], not {images.dtype}; divide 8-bit pixels by 255")
    if images.numel():
        low, high = (float(value) for value in images.detach().aminmax())
        if not (low >= 0 and high <= 1):
            raise ValueError(f"pixels must be in [0, 1], not [{low:.4g}, {high:.4g}]; normalise inside the model")


def check_inputs(images: Tensor, labels: Tensor, eps: float, norm: Norm = LINF) -> None:
    check_images(images)
    check_labels(images, labels)
    norm.check(eps)


def check_labels(images: Tensor, labels: Tensor, kind: str = "label") -> None:
    if not isinstance(labels, Tensor):
        raise TypeError(f"images and {kind}s must be torch tensors")
    if labels.shape != images.shape[:1]:
        raise ValueError(f"{kind}s must have shape [{len(images)}], one per image, not {list(labels.shape)}")
    if labels.is_floating_point() or labels.dtype == torch.bool:
        raise ValueError(f"{kind}s must be integers, not {labels.dtype}")
    if len(labels) and (lowest := int(labels.min())) < 0:
        raise ValueError(f"{kind} {lowest} is out of range: classes count from 0")


def check_norm(attack: str, norm: str) -> None:
    name, suited = named(norm).name, ONLY_IN.get(attack, NORMS)
    if name not in suited:
        raise ValueError(f"{attack} does not work in {norm}, only in {', '.join(suited)}; pgd and square work in all")


def check_counts(**counts: int) -> None:
    for name, count in counts.items():
        if not isinstance(count, int) or count < 1:
            raise ValueError(f"{name} must be a whole number of at least 1, not {count!r}")
