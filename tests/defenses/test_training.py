from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from advarena import defenses
from advarena.defenses.training.augment import shift_and_flip
from advarena.defenses.training.methods import madry


def test_madry_on_a_linear_model_is_the_closed_form_worst_case():
    torch.manual_seed(0)
    net = nn.Sequential(nn.Flatten(), nn.Linear(16, 2))
    images, labels = torch.rand(8, 1, 4, 4) / 2 + 0.25, torch.arange(8) % 2
    logits, weight = net(images), net[1].weight
    margin = (logits[:, 1] - logits[:, 0]) * (2 * labels - 1) - 0.1 * (weight[1] - weight[0]).abs().sum()
    torch.testing.assert_close(madry(net, images, labels, defenses.Recipe(eps=0.1)), F.softplus(-margin).mean())


def test_batch_norm_sees_the_update_but_not_the_attack():
    net = nn.Sequential(nn.BatchNorm2d(1), nn.Flatten(), nn.Linear(16, 2))
    madry(net, torch.rand(8, 1, 4, 4), torch.arange(8) % 2, defenses.Recipe())
    assert net.training and net[0].num_batches_tracked == 1


def test_training_is_seeded_and_leaves_the_callers_random_state():
    images, labels = np.random.default_rng(0).integers(256, size=(16, 8, 8, 1), dtype=np.uint8), np.arange(16) % 2
    recipe, state = defenses.Recipe("madry", epochs=2, steps=2, shift=1), torch.get_rng_state()
    first, again, other = (
        nn.utils.parameters_to_vector(p.contiguous() for p in defenses.train(images, labels, 2, settings).parameters())
        for settings in (recipe, recipe, replace(recipe, seed=1))
    )
    assert first.equal(again) and not first.equal(other) and torch.get_rng_state().equal(state)


def test_each_image_gets_its_own_shift_and_flip():
    torch.manual_seed(0)
    images = torch.zeros(500, 1, 5, 9)
    images[:, 0, 2, 1] = 1
    places = {tuple(place) for place in shift_and_flip(images, 1, True).nonzero()[:, 2:].tolist()}
    assert places == {(row, column) for row in (1, 2, 3) for column in (0, 1, 2, 6, 7, 8)}


def test_labels_out_of_range_are_refused():
    with pytest.raises(ValueError, match="from 0 to 1, not 1 to 2"):
        defenses.train(np.zeros((2, 8, 8, 1), np.uint8), np.array([1, 2]), 2, defenses.Recipe())
