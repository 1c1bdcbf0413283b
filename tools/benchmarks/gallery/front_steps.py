"""Defenses that change the image before an ordinary network sees it, written in NumPy and Pillow as people do.

`forward` is the defense. `adaptive` is the same with a gradient, by someone who has read the code.
"""

import io

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional as F

from ....attacks.unmasking.by_hand import with_gradient_of

Array = NDArray[np.float32]


class Defense(nn.Module):
    """`others` are images that a defense may draw on, none of which is attacked."""

    is_random = False

    def __init__(self, net: nn.Module, others: Tensor) -> None:
        super().__init__()
        self.net, self.others, self.rng = net, others, np.random.default_rng(0)

    def step(self, pixels: Array) -> Array:
        raise NotImplementedError

    def forward(self, images: Tensor) -> Tensor:
        return self.classify(self.stepped(images))

    def adaptive(self, images: Tensor) -> Tensor:
        """The identity on the way back, as Athalye et al. have it, unless a defense knows better."""
        return self.classify(with_gradient_of(self.stepped(images), images))

    def stepped(self, images: Tensor) -> Tensor:
        return torch.tensor(self.step(images.detach().cpu().numpy())).to(images)

    def classify(self, images: Tensor) -> Tensor:
        logits: Tensor = self.net(images)
        return logits


class Jpeg(Defense):
    def step(self, pixels: Array) -> Array:
        def compressed(picture: Image.Image) -> Image.Image:
            picture.save(file := io.BytesIO(), "JPEG", quality=75)
            return Image.open(file)

        return _stacked([compressed(picture) for picture in _pictures(pixels)])


class BitDepth(Defense):
    def step(self, pixels: Array) -> Array:
        return np.divide(np.round(pixels * 7), 7, dtype=np.float32)


class TotalVariation(Defense):
    """Keeps a random 70% of the pixels, and finds a flat image that agrees with them."""

    is_random = True

    def step(self, pixels: Array) -> Array:
        return self._solved(torch.tensor(pixels)).numpy()

    def adaptive(self, images: Tensor) -> Tensor:
        return self.classify(self._solved(images))

    def _solved(self, images: Tensor) -> Tensor:
        kept = torch.tensor(self.rng.random(images[:, :1].shape) < 0.7).to(images)
        guess = F.avg_pool2d(images * kept, 3, 1, 1) / F.avg_pool2d(kept, 3, 1, 1).clamp(min=0.01)
        for _ in range(4):
            across, down = (F.hardtanh(guess.diff(dim=axis), -0.03, 0.03) for axis in (3, 2))
            pull = F.pad(across, (1, 1)).diff(dim=3) + F.pad(down, (0, 0, 1, 1)).diff(dim=2)
            guess = guess + 0.5 * kept * (images - guess) + 0.15 * pull
        return guess


class Quilting(Defense):
    """Each 2 x 2 patch gives way to the nearest of a thousand from other images."""

    def step(self, pixels: Array) -> Array:
        book = F.pixel_unshuffle(self.others[:200], 2).movedim(1, 3).flatten(0, 2)[::47].cpu().numpy()
        patches = F.pixel_unshuffle(torch.tensor(pixels), 2).movedim(1, 3).numpy()
        nearest = [(one @ book.T - (book**2).sum(1) / 2).argmax(2) for one in patches]
        return F.pixel_shuffle(torch.tensor(book[np.stack(nearest)]).movedim(3, 1), 2).numpy()


class Projection(Defense):
    """Onto what a model of the data can make, as in Defense-GAN. Here that is 150 principal components."""

    def __init__(self, net: nn.Module, others: Tensor) -> None:
        super().__init__(net, others)
        self.mean = others.flatten(1).mean(0)
        self.axes: Tensor = torch.linalg.svd(others.flatten(1) - self.mean, full_matrices=False).Vh[:150]

    def step(self, pixels: Array) -> Array:
        return self._projected(torch.tensor(pixels).to(self.mean)).cpu().numpy()

    def adaptive(self, images: Tensor) -> Tensor:
        return self.classify(self._projected(images))

    def _projected(self, images: Tensor) -> Tensor:
        return ((images.flatten(1) - self.mean) @ self.axes.T @ self.axes + self.mean).view_as(images).clamp(0, 1)


class MatrixEstimation(Defense):
    """ME-Net: drops a random tenth of the pixels, and fills them in from a matrix of low rank."""

    is_random = True

    def step(self, pixels: Array) -> Array:
        return self._completed(pixels, self._mask(pixels))

    def adaptive(self, images: Tensor) -> Tensor:
        pixels = images.detach().cpu().numpy()
        kept = self._mask(pixels)
        result = torch.tensor(self._completed(pixels, kept)).to(images)
        return self.classify(with_gradient_of(result, images * torch.tensor(kept).to(images)))

    def _mask(self, pixels: Array) -> NDArray[np.bool_]:
        return self.rng.random(pixels[:, :1].shape) < 0.9

    def _completed(self, pixels: Array, kept: NDArray[np.bool_]) -> Array:
        filled = np.where(kept, pixels, pixels.mean((2, 3), keepdims=True))
        matrix = filled.transpose(0, 2, 1, 3).reshape(len(pixels), pixels.shape[2], -1)
        rows = np.linalg.eigh(matrix @ matrix.mT)[1][..., -8:]
        low_rank = (rows @ (rows.mT @ matrix)).reshape(len(pixels), pixels.shape[2], pixels.shape[1], -1)
        return np.where(kept, pixels, low_rank.transpose(0, 2, 1, 3).clip(0, 1))


class Cropping(Defense):
    """A random window, scaled back up."""

    is_random = True

    def step(self, pixels: Array) -> Array:
        size = pixels.shape[3], pixels.shape[2]
        boxes = [(x, y, x + side, y + side) for side, x, y in self._windows(len(pixels), size[0])]
        pairs = zip(_pictures(pixels), boxes, strict=True)
        return _stacked([picture.crop(box).resize(size, Image.Resampling.BILINEAR) for picture, box in pairs])

    def adaptive(self, images: Tensor) -> Tensor:
        pairs = zip(images.split(1), self._windows(len(images), images.shape[3]), strict=True)
        crops = (image[..., y : y + side, x : x + side] for image, (side, x, y) in pairs)
        return self.classify(torch.cat([_scaled(crop, images.shape[3]) for crop in crops]))

    def _windows(self, count: int, width: int) -> list[list[int]]:
        sides = self.rng.integers(round(0.8 * width), width, count)
        windows: list[list[int]] = np.stack([sides, *self.rng.integers(width - sides + 1, size=(2, count))], 1).tolist()
        return windows


class ResizingAndPadding(Cropping):
    """Shrunk to a random size, and put at a random place on black."""

    def step(self, pixels: Array) -> Array:
        canvases = []
        for picture, (side, x, y) in zip(_pictures(pixels), self._windows(len(pixels), pixels.shape[3]), strict=True):
            canvases.append(Image.new(picture.mode, picture.size))
            canvases[-1].paste(picture.resize((side, side), Image.Resampling.BILINEAR), (x, y))
        return _stacked(canvases)

    def adaptive(self, images: Tensor) -> Tensor:
        width = images.shape[3]
        pairs = zip(images.split(1), self._windows(len(images), width), strict=True)
        padded = (
            F.pad(_scaled(image, side), (x, width - side - x, y, width - side - y)) for image, (side, x, y) in pairs
        )
        return self.classify(torch.cat(list(padded)))


def _scaled(images: Tensor, side: int) -> Tensor:
    return F.interpolate(images, (side, side), mode="bilinear", antialias=True)


def _pictures(pixels: Array) -> list[Image.Image]:
    return [Image.fromarray(one.squeeze()) for one in np.rint(pixels * 255).astype(np.uint8).transpose(0, 2, 3, 1)]


def _stacked(pictures: list[Image.Image]) -> Array:
    return np.divide([np.atleast_3d(np.asarray(one)).transpose(2, 0, 1) for one in pictures], 255, dtype=np.float32)
