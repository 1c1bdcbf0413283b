import math
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from advarena import defenses, models
from advarena.defenses import PRESETS, Recipe
from advarena.defenses.training.augment import augment, cut_out, shift_and_flip
from advarena.defenses.training.data import epoch_batches, prepare
from advarena.defenses.training.methods import METHODS
from advarena.defenses.training.optimisers import orthogonalised
from advarena.defenses.training.recipe import MethodName
from advarena.defenses.training.schedules import gairat_lambda, learning_rate

CPU = torch.device("cpu")


@pytest.mark.parametrize(
    ("schedule", "epochs", "rates"),
    [
        ("piecewise", 120, {59: 0.1, 60: 0.01, 89: 0.01, 90: 0.001, 109: 0.001, 110: 0.0005}),
        ("piecewise", 100, {29: 0.1, 30: 0.01, 60: 0.001}),
        ("linear", 120, {40: 0.1, 60: 0.055, 80: 0.01, 120: 0.001}),
        ("onedrop", 120, {99: 0.1, 100: 0.01}),
        ("multipledecay", 120, {11: 0.1, 12: 0.09, 119: 0.01}),
        ("rst-cosine", 200, {1: 0.1, 101: 0.05}),
        ("cosine", 200, {100: 0.05, 200: 0}),
        ("trades", 100, {74: 0.1, 75: 0.01, 100: 0.01}),
        ("trades-fixed", 100, {75: 0.01, 90: 0.001, 100: 0.0001}),
        ("trades-epochs", 76, {74: 0.1, 75: 0.01}),
        ("wrn", 200, {59: 0.1, 60: 0.02, 120: 0.004, 160: 0.0008}),
        ("rice", 200, {99: 0.1, 100: 0.01, 149: 0.01, 150: 0.001}),
        ("one-cycle", 8, {1: 0.05, 2: 0.1, 5: 0.05, 8: 0}),
    ],
)
def test_learning_rates(schedule, epochs, rates):
    recipe = Recipe(lr_schedule=schedule, epochs=epochs)
    assert {epoch: learning_rate(recipe, epoch, epoch / epochs) for epoch in rates} == pytest.approx(rates)


def test_lambda_schedules():
    piecewise = replace(PRESETS["gairat"], lam_schedule="piecewise")
    assert [gairat_lambda(piecewise, epoch) for epoch in (60, 89, 90, 110)] == [-1, -1, -2, -2.5]
    assert gairat_lambda(replace(piecewise, epochs=100), 60) == -3
    assert gairat_lambda(replace(piecewise, lam_schedule="linear", lam_max=3.0), 60) == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"method": "gairot"}, "should be 'standard', 'madry'"),
        ({"eps": 8}, "pass 8/255"),
        ({"step_size": 2}, "pass 2/255"),
        ({"norm": "l2"}, "usual budget of L-inf"),
        ({"norm": "l2", "eps": 0.5, "step_size": 0.007}, "step_size such as 0.125"),
        ({"awp_stages": "half%:1"}, "awp_stages must be"),
        ({"lr": math.nan}, r"lr\s+Input should be greater"),
        ({"lam": math.nan}, r"lam\s+Input should be"),
        ({"flip": "False"}, "valid boolean"),
        ({"tau": "5:1,2:3"}, "rising epochs"),
        ({"lam_schedule": "linear"}, "finite lam_max"),
        ({"method": "gairat", "steps": 1}, "at least 2 steps"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        Recipe(**settings)


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_trains(name):
    images, labels = np.random.default_rng(0).integers(256, size=(8, 8, 8, 3), dtype=np.uint8), np.arange(8) % 2
    recipe = replace(PRESETS[name], architecture="convnet-16", epochs=1, epoch_size=8, batch_size=4, begin_epoch=1)
    assert defenses.train(images, labels, 2, recipe, extra=(images, labels))(torch.rand(1, 3, 8, 8)).isfinite().all()
    assert PRESETS[name].architecture in models.ARCHITECTURES


def test_every_method_name_has_a_method():
    assert set(METHODS) == set(get_args(MethodName))


@given(st.integers(2, 60), st.integers(1, 60), st.integers(2, 16), st.sampled_from([0.0, 0.3, 0.5]))
def test_batches_walk_the_labelled_images_and_hold_their_share_of_extra_ones(labelled, extra, size, share):
    def arrays(count):
        return np.zeros((count, 1, 1, 1), np.uint8), np.zeros(count, int)

    recipe = Recipe(batch_size=size, extra_share=share, held_out=0)
    data = prepare(arrays(labelled), arrays(extra), 2, recipe, CPU)
    batches = torch.stack(list(epoch_batches(data, recipe, torch.Generator().manual_seed(0))))
    assert ((batches >= labelled).sum(1) == int(batches.shape[1] * share)).all()
    uses = batches[batches < labelled].bincount(minlength=labelled)
    assert uses.max() - uses.min() <= 1


def test_held_out_images_are_never_trained_on():
    images = np.arange(200, dtype=np.uint8).reshape(-1, 1, 1, 1)
    data = prepare((images, np.zeros(200, int)), None, 2, Recipe(), CPU)
    held, used = (set(pixels.flatten().tolist()) for pixels in (data.held_out[0], data.pixels))
    assert len(held) == 20 and held | used == set(range(200)) and not held & used


def test_each_image_gets_its_own_shift_and_flip():
    torch.manual_seed(0)
    images = torch.zeros(500, 1, 5, 9)
    images[:, 0, 2, 1] = 1
    places = {tuple(place) for place in shift_and_flip(images, 1, True).nonzero()[:, 2:].tolist()}
    assert places == {(row, column) for row in (1, 2, 3) for column in (0, 1, 2, 6, 7, 8)}


def test_cutout_and_autoaugment():
    torch.manual_seed(0)
    holes = (cut_out(torch.ones(500, 1, 8, 8), 4) == 0).sum((1, 2, 3))
    assert set(holes.tolist()) == {a * b for a in (2, 3, 4) for b in (2, 3, 4)}
    same = torch.randint(256, (1, 3, 8, 8), dtype=torch.uint8).repeat(64, 1, 1, 1)
    assert len(augment(same, Recipe(autoaugment=True)).unique(dim=0)) > 2


def test_muons_update_keeps_the_singular_vectors_and_levels_the_values():
    torch.manual_seed(0)
    matrix = torch.randn(40, 8) * torch.logspace(0, 1, 8)
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    assert (left.T @ orthogonalised(matrix).float() @ right.T - torch.eye(8)).abs().max() < 0.35
