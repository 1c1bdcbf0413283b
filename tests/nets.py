"""Models whose weaknesses are known exactly."""

import numpy as np
import torch
from torch import nn

from advarena.harness.arena.settings import Settings
from advarena.tools.datasets.arrays import as_images, load_arrays


def linear(classes=10, count=32, seed=0):
    """A linear classifier, images well inside [0, 1], and its own predictions as labels."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        net = nn.Sequential(nn.Flatten(), nn.Linear(48, classes)).eval()
        net[1].bias.data = -net[1].weight.data.sum(1) / 2
        images = torch.rand(count, 3, 4, 4) * 0.6 + 0.2
    return net, images, net(images).argmax(1)


def distances(net, images, labels):
    """The exact L-inf distance from each image to the nearest boundary of a linear classifier."""
    logits, weight = net(images).detach(), net[1].weight.detach()
    gaps = logits.gather(1, labels[:, None]) - logits
    return (gaps / (weight[labels][:, None] - weight).abs().sum(2)).nan_to_num(torch.inf).amin(1)


def measured(norm, points, images):
    change = points.double() - images.double()
    if norm == "l0":
        return (change != 0).any(1).flatten(1).sum(1)
    return change.flatten(1).norm({"linf": torch.inf, "l2": 2, "l1": 1}[norm], dim=1)


def fashion(count):
    data = load_arrays(Settings(images=count))
    return as_images(data.pixels), torch.tensor(data.labels)


class Wrapped(nn.Module):
    def __init__(self, net, before=lambda x: x, after=lambda x: x):
        super().__init__()
        self.net, self.before, self.after, self.batches = net, before, after, []

    def forward(self, images):
        self.batches.append(len(images))
        return self.after(self.net(self.before(images)))


def bright_halves(count, seed=0):
    """Noisy 8 x 8 pictures whose label says which half is the brighter."""
    labels = np.arange(count) % 2
    images = np.random.default_rng(seed).integers(120, size=(count, 8, 8, 1), dtype=np.uint8)
    images[labels == 0, :4] += 100
    images[labels == 1, 4:] += 100
    return images, labels
