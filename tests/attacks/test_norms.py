"""Each norm's geometry, against general-purpose solvers and worked examples."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from advarena.attacks.loop import Ball
from advarena.attacks.norms import L0, L1, L2, NORMS
from advarena.submissions import kit
from tests.nets import linear, measured

RADII = {"linf": 0.1, "l2": 0.4, "l1": 1.5, "l0": 3}


def noisy(seed, scale=1.0, shape=(4, 3, 4, 4)):
    """Images with many black and white values, and points around them."""
    generator = torch.Generator().manual_seed(seed)
    images = (torch.rand(shape, generator=generator) * 1.4 - 0.2).clamp(0, 1)
    return images, images + scale * torch.randn(shape, generator=generator)


def test_sizes_on_a_worked_example():
    change = torch.zeros(1, 3, 2, 2)
    change[0, :2, 0, 0], change[0, 2, 1, 1] = torch.tensor([0.2, -0.4]), 0.4
    sizes = {name: norm.size(change).item() for name, norm in NORMS.items()}
    assert sizes == pytest.approx({"linf": 0.4, "l2": 0.6, "l1": 1.0, "l0": 2})


@settings(max_examples=40)
@given(
    st.integers(0, 999),
    st.sampled_from([1e-4, 0.05, 1, 1e4]),
    st.sampled_from([0, 1e-5, 0.3, 1, 50]),
    st.sampled_from([torch.float16, torch.bfloat16, torch.float32, torch.float64]),
)
def test_a_projection_is_inside_exactly_and_stays_put(seed, scale, share, dtype):
    images, points = noisy(seed, scale)
    images = images.to(dtype)
    for name, norm in NORMS.items():
        for radius in (share * RADII[name], share * RADII[name] * torch.arange(4.0)):
            inside = norm.project(points, images, radius).to(dtype)
            assert (measured(name, inside, images) <= radius).all() and inside.min() >= 0 and inside.max() <= 1
            assert norm.project(inside, images, radius).to(dtype).equal(inside)


@pytest.mark.parametrize(("norm", "power"), [(L2, 2), (L1, 1)])
def test_a_projection_is_the_nearest_point(norm, power):
    images, points = noisy(0, shape=(3, 3, 2, 2))
    radii = torch.tensor([0.3, 0.9, 1.4])
    for image, point, radius, ours in zip(images, points, radii, norm.project(points, images, radii), strict=True):
        wanted, room = (point - image).abs(), torch.where(point > image, 1 - image, image)
        nearest = optimize.minimize(
            lambda lengths, wanted=wanted: ((lengths - wanted.flatten().numpy()) ** 2).sum(),
            np.zeros(12),
            bounds=[(0, most) for most in room.flatten().tolist()],
            constraints={"type": "ineq", "fun": lambda lengths, r=float(radius): r**power - (lengths**power).sum()},
            tol=1e-10,
        )
        assert (ours - image).abs().flatten().numpy() == pytest.approx(nearest.x, abs=1e-3)


def test_l0_keeps_the_pixels_that_matter_after_clipping():
    images, points = torch.tensor([0.99, 0.5, 0.5]).view(1, 1, 1, 3), torch.tensor([2.0, 0.9, 0.2]).view(1, 1, 1, 3)
    assert L0.project(points, images, 2).flatten().tolist() == pytest.approx([0.99, 0.9, 0.2])


def test_the_l1_step_solves_the_linear_programme():
    images, gradient = noisy(1, shape=(1, 3, 4, 4))
    room = torch.where(gradient > 0, 1 - images, images).flatten().tolist()
    best = optimize.linprog(
        -gradient.abs().flatten().numpy(), np.ones((1, 48)), [2.5], bounds=[(0, most) for most in room]
    )
    assert ((L1.step(images, gradient, 2.5) - images) * gradient).sum().item() == pytest.approx(-best.fun)


@pytest.mark.parametrize("name", NORMS)
def test_starts_and_steps_have_each_images_size(name):
    norm, images, radii = NORMS[name], linear(count=3)[1], RADII[name] * torch.tensor([0.0, 1, 2])
    start = norm.random_start(images, radii, torch.Generator().manual_seed(0))
    torch.testing.assert_close(norm.distance(start, images), radii, rtol=0.1, atol=0)
    for scale in (1e-25, 1e25):
        torch.testing.assert_close(norm.distance(norm.step(images, scale * (images - 0.5), radii), images), radii)
    assert norm.step(images, 0 * images, radii).equal(images)
    assert Ball.around(images, radii, norm).only(torch.tensor([0])).project(start[2:]).equal(images[:1])


@settings(max_examples=25)
@given(st.integers(0, 999), st.sampled_from([0.002, 0.05, 1]), st.sampled_from([0.003, 0.05, 1]))
def test_8_bit_rounding_keeps_the_budget(seed, scale, share):
    images, points = noisy(seed, scale)
    images = (images * 255).round() / 255
    for norm in (L2, L1, L0):
        radius = share * RADII[norm.name]
        inside = norm.project(points, images, radius)
        safe = norm.roundable(inside, images, radius)
        saved = torch.tensor(kit.to_8_bit(safe.numpy(), images.numpy(), 255)) / 255
        assert all((measured(norm.name, result, images) <= radius).all() for result in (safe, saved))
        assert (safe - inside).abs().max() < 0.55 / 255 and norm.roundable(safe, images, radius).equal(safe)


def test_allowing_for_rounding_costs_next_to_nothing():
    images, points = noisy(0, shape=(2, 3, 32, 32))
    images = (images * 255).round() / 255
    for norm, radius in ((L2, 0.5), (L1, 12)):
        safe = norm.roundable(norm.project(points, images, radius), images, radius)
        assert (measured(norm.name, safe, images) > 0.998 * radius).all()
