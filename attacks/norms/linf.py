"""L-inf: the largest change of any value."""

import torch
from torch import Tensor

from .base import Norm, Radius, for_each


class Linf(Norm):
    name, title = "linf", "L-inf"

    def size(self, change: Tensor) -> Tensor:
        return change.abs().amax((1, 2, 3))

    def project(self, points: Tensor, images: Tensor, radius: Radius) -> Tensor:
        return points.clamp(*self.bounds(images, radius))

    def step(self, points: Tensor, gradient: Tensor, size: Radius) -> Tensor:
        if isinstance(size, Tensor):
            return points + for_each(size, points) * gradient.sign()
        return points.add(gradient.sign(), alpha=size)

    def random_start(self, images: Tensor, radius: Radius, generator: torch.Generator | None) -> Tensor:
        if isinstance(radius, Tensor):
            return images + for_each(radius, images) * torch.empty_like(images).uniform_(-1, 1, generator=generator)
        return torch.empty_like(images).uniform_(-radius, radius, generator=generator).add_(images)

    def per_value(self, radius: float, shape: torch.Size) -> float:
        return radius

    def check(self, eps: float) -> None:
        if not 0 <= eps <= 1:
            raise ValueError(f"eps must be in [0, 1], not {eps}; for 8 grey levels pass 8 / 255")

    def bounds(self, images: Tensor, radius: Radius) -> tuple[Tensor, Tensor]:
        """Values of the images' own dtype, rounded inwards, so that no rounding can break the budget."""
        exact = images.double()
        reach = for_each(radius, exact) if isinstance(radius, Tensor) else radius

        def bound(offset: Radius) -> Tensor:
            nearest = (exact + offset).clamp_(0, 1).to(images.dtype)
            inside = torch.where((nearest - exact).abs_() > reach, nearest.nextafter(images), nearest)
            return inside.to(torch.promote_types(images.dtype, torch.float32))

        return bound(-reach), bound(reach)


LINF = Linf()
