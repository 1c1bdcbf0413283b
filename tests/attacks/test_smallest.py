"""`smallest`, against the exact answers for linear models."""

import math

import numpy as np
import pytest
import torch
from scipy.optimize import brentq

from advarena import attacks
from tests.nets import linear

NORMS = ["linf", "l2", "l1", "l0"]


def to_boundary(norm, image, weight, gap):
    """The least change in [0, 1] that raises weight * image by gap."""
    slope, room = np.abs(weight), np.where(weight > 0, 1 - image, image)
    if (slope * room).sum() <= gap:
        return math.inf
    if norm == "l0":
        gains = np.sort((slope * room).reshape(3, -1).sum(0))[::-1]
        return 1 + np.searchsorted(gains.cumsum(), gap)
    if norm == "l1":
        order = np.argsort(-slope)
        return np.interp(gap, np.r_[0, (slope * room)[order].cumsum()], np.r_[0, room[order].cumsum()])
    shape = np.ones_like(slope) if norm == "linf" else slope
    factor = brentq(lambda factor: slope @ np.minimum(factor * shape, room) - gap, 0, 1e9)
    return np.linalg.norm(np.minimum(factor * shape, room), math.inf if norm == "linf" else 2)


def exact(norm, net, images, labels):
    weight, bias = (part.detach().double().numpy() for part in net[1].parameters())
    least = []
    for image, label in zip(images.flatten(1).double().numpy(), labels.tolist(), strict=True):
        logits, rivals = weight @ image + bias, set(range(len(bias))) - {label}
        least.append(
            min(to_boundary(norm, image, weight[r] - weight[label], logits[label] - logits[r]) for r in rivals)
        )
    return torch.tensor(least, dtype=torch.float32)


def found(net, images, labels, norm, targeted=False, **options):
    adversarial = attacks.smallest(net, images, labels, norm=norm, targeted=targeted, **options)
    return attacks.distances(net, adversarial, images, labels, norm=norm, targeted=targeted)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("classes", [2])
def test_it_finds_the_exact_distance_also_where_the_range_binds(norm, classes):
    net, images, _ = linear(classes, count=24)
    images[8:] = (images[8:] * 8 - 3.5).clamp(0.01, 1)
    net[1].bias.data[0] += 1
    labels = net(images).argmax(1)
    torch.testing.assert_close(found(net, images, labels, norm), exact(norm, net, images, labels), rtol=2e-3, atol=1e-5)
