"""`smallest`, against the exact answers for linear models."""

import math

import numpy as np
import pytest
import torch
from scipy.optimize import brentq, linprog
from torch import nn

from advarena import attacks
from advarena.attacks import norms
from advarena.attacks.least_change.heats import closest
from advarena.attacks.least_change.homing import Hunt
from advarena.attacks.loop import Ball
from advarena.attacks.problem import Problem
from advarena.attacks.victim import Victim
from advarena.tools.benchmarks.smallest import Metered
from tests.nets import Wrapped, linear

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


def found(net, images, labels, norm, targeted=False, passes=200):
    adversarial = attacks.smallest(net, images, labels, norm=norm, targeted=targeted, passes=passes)
    return attacks.distances(net, adversarial, images, labels, norm=norm, targeted=targeted)


def assert_near(distances, least, slack=0.005):
    assert (distances >= least * 0.9999).all() and (distances <= least * (1 + slack)).all(), distances / least


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(("classes", "passes"), [(2, 200), (10, 500)])
def test_it_finds_the_exact_distance_also_where_the_range_binds(norm, classes, passes):
    net, images, _ = linear(classes, count=24)
    images[8:] = (images[8:] * 8 - 3.5).clamp(0, 1)
    net[1].bias.data[0] += 1
    labels = net(images).argmax(1)
    assert_near(found(net, images, labels, norm, passes=passes), exact(norm, net, images, labels))


def test_the_nearest_rival_need_not_be_among_the_ten_highest():
    net, images, _ = linear(30, count=4)
    images = images / 100 + 0.495
    net[1].weight.data[20] *= 100
    net[1].bias.data = -net[1].weight.data.sum(1) / 2 - torch.arange(30) / 4
    labels = net(images).argmax(1)
    adversarial = attacks.smallest(net, images, labels, norm="l2", passes=500)
    assert (net(images).topk(10).indices != 20).all() and (net(adversarial).argmax(1) == 20).all()


def test_a_target_is_reached_as_closely_as_by_a_linear_program():
    net, images, labels = linear(count=8)
    targets, (weight, bias) = (labels + 1) % 10, (part.detach().double().numpy() for part in net[1].parameters())
    least = []
    for image, target in zip(images.flatten(1).double().numpy(), targets, strict=True):
        lead, logits = weight - weight[target], weight @ image + bias
        bounds = [(0, room) for room in np.r_[1 - image, image]]
        least.append(linprog(np.ones(96), np.c_[lead, -lead], logits[target] - logits, bounds=bounds).fun)
    assert_near(found(net, images, targets, "l1", targeted=True, passes=700), torch.tensor(least), 0.02)


@pytest.mark.parametrize(("norm", "scale"), [("linf", 1e12), ("l2", 1e-24), ("l1", 1e12), ("l0", 1e-12)])
def test_the_scale_of_neither_logits_nor_distances_matters(norm, scale):
    net, images, _ = linear(2, count=8)
    images = 0.5 + (images - 0.5) * torch.logspace(-3, 0, 8).view(-1, 1, 1, 1)
    labels = net(images).argmax(1)
    distances = found(Wrapped(net, after=lambda logits: logits * scale), images, labels, norm)
    assert_near(distances, exact(norm, net, images, labels), 0.02)


@pytest.mark.parametrize("norm", ["l1", "l0"])
def test_it_finds_a_pixel_that_has_no_gradient_until_it_has_moved(norm):
    net, images, _ = linear(2, count=8)
    net[1].bias.data[0] += 2
    images[:, :, 0, 0] = 0

    def with_trigger(images):
        return net(images) + 100 * (images[:, 0, 0, :1] - 0.1).relu() * torch.tensor([0, 1])

    distances = found(Wrapped(nn.Identity(), with_trigger), images, torch.zeros(8, dtype=int), norm, passes=700)
    assert (distances <= {"l1": 0.15, "l0": 1}[norm]).all()


@pytest.mark.parametrize("norm", NORMS)
def test_wrong_and_unbreakable_images_come_back_as_they_are(norm):
    net, images, _ = linear(3, count=4)
    net[1].bias.data += torch.tensor([100, 0, -torch.inf])
    labels = torch.tensor([0, 1, 0, 1])
    adversarial = attacks.smallest(net, images, labels, norm=norm, passes=100)
    assert adversarial.equal(images)
    assert attacks.distances(net, adversarial, images, labels, norm=norm).tolist() == [math.inf, 0, math.inf, 0]


@pytest.mark.parametrize("norm", NORMS)
def test_nan_gradients_never_put_an_invalid_image_to_the_model(norm):
    def checked(images):
        assert ((images >= 0) & (images <= 1)).all()
        return images + (images - images).sqrt()

    net, images, _ = linear(count=4)
    model = Wrapped(net, checked)
    attacks.smallest(model, images, model(images).argmax(1), norm=norm, passes=100)


@pytest.mark.parametrize("norm", ["linf", "l0"])
def test_a_success_of_the_fast_path_alone_does_not_count(monkeypatch, norm):
    net, images, labels = linear(2, count=8)
    monkeypatch.setattr(Victim, "quick", lambda victim, points: net(points) + torch.tensor([0.2, 0]))
    assert_near(found(net, images, labels, norm), exact(norm, net, images, labels), 0.02)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_successes_hold_in_the_callers_dtype_and_one_by_one(dtype):
    net, images, _ = linear(count=6)
    net, images = net.to(dtype), images.to(dtype)
    labels = net(images).argmax(1)
    adversarial = attacks.smallest(net, images, labels, norm="l2", passes=100)
    assert adversarial.dtype == dtype
    assert all(net(image[None]).argmax() != label for image, label in zip(adversarial, labels, strict=True))


@pytest.mark.parametrize(("classes", "passes", "targeted"), [(2, 100, False), (40, 333, False), (10, 101, True)])
def test_it_keeps_to_its_passes(classes, passes, targeted):
    net, images, labels = linear(classes, count=1)
    model = Metered(net, passes)
    attacks.smallest(model, images, (labels + targeted) % classes, passes=passes, targeted=targeted)
    assert model.used >= passes - 1


def test_it_repeats_exactly_and_leaves_the_inputs_and_the_random_state_alone():
    net, images, labels = linear(count=4)
    before = images.clone(), torch.get_rng_state()
    expected = attacks.smallest(net, images, labels, norm="l0", passes=100)
    with torch.inference_mode():
        assert attacks.smallest(net, images.clone(), labels.clone(), norm="l0", passes=100).equal(expected)
    assert images.equal(before[0]) and torch.get_rng_state().equal(before[1])


@pytest.mark.parametrize("norm", ["linf", "l0"])
def test_no_step_reads_a_value(norm):
    """Reading one on `meta` is an error, where on a GPU it would mean waiting."""
    net, images, labels = (part.to("meta") for part in linear())
    model = Wrapped(net)
    problem = Problem(
        Victim(model, images, 0, passes=9, fast=False), images, labels, 1, Ball.around(images, 1), False, None
    )
    closest(Hunt(problem, norms.named(norm), images.dtype, net(images).detach()), 24)
    assert model.batches == [len(images)] * 24


def test_the_curve_counts_a_distance_equal_to_the_budget_as_broken():
    curve = attacks.accuracy_curve(torch.tensor([0, 0.1, 0.3, math.inf]), [0, 0.1, 0.2, 9])
    assert curve.tolist() == [0.75, 0.5, 0.5, 0.25]


def test_no_images_give_no_distances():
    assert found(*linear(count=0), "l2").shape == (0,)


def test_bad_input_is_explained():
    net, images, labels = linear(count=4)
    with pytest.raises(ValueError, match="choose from linf, l2, l1, l0"):
        attacks.smallest(net, images, labels, norm="l3")
    with pytest.raises(ValueError, match="at least 100"):
        attacks.smallest(net, images, labels, passes=99)
    with pytest.raises(ValueError, match="the images' shape"):
        attacks.distances(net, images[:1], images, labels)
