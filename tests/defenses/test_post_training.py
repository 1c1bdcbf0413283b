import copy

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from advarena import models
from advarena.defenses import PostTrainer, PostTraining
from advarena.defenses.post_training.adaptive import attack_post_training

LEVELS = np.array([60, 120, 180], np.uint8)


def nearest_level(skew=0.0):
    """Three classes of flat pictures. With `skew`, the first boundary lies too far up."""
    centres = torch.tensor(LEVELS / 255, dtype=torch.float32)
    net = nn.Sequential(nn.Flatten(), nn.Linear(4, 3))
    net[1].weight.data, net[1].bias.data = 10 * centres[:, None].repeat(1, 4), -20 * centres**2
    net[1].bias.data[0] += skew
    return net


def flat(*levels):
    return torch.tensor(levels).view(-1, 1, 1, 1).repeat(1, 1, 2, 2) / 255


def trainer(net=None, **settings):
    images = np.repeat(LEVELS, 4).reshape(3, 2, 2, 1)
    return PostTrainer(net or nearest_level(), images, np.arange(3), PostTraining(**{"pt_batch": 4} | settings))


@pytest.mark.parametrize("method", ["untargeted", "targeted"])
def test_the_search_crosses_the_nearest_boundary(method):
    defense = trainer(neigh_method=method)
    assert [int(models.predict(defense.base, defense.search(flat(level), 1))) for level in (95, 145)] == [0, 2]


def test_without_a_neighbour_the_base_model_answers():
    defense = trainer()
    assert defense.tuned_for(flat(60), 0) is defense.base
    defense = trainer(pt_data="ori_rand", pt_iter=1)
    assert defense.tuned_for(flat(60), 0) is not defense.base


@pytest.mark.parametrize(("data", "seconds"), [("ori_neigh", {2}), ("ori_rand", {0, 1, 2}), ("train", {0, 1, 2})])
def test_what_a_batch_is_made_of(data, seconds):
    torch.manual_seed(0)
    defense = trainer(pt_data=data)
    labels = torch.stack([defense.draw(1, 2)[1] for _ in range(50)])
    assert set(labels[:, 4:].flatten().tolist()) == seconds and (labels[:, :4] == 1).all() == (data != "train")


@pytest.mark.parametrize(
    ("direction", "signs"), [("pos", [1, 1]), ("neg", [-1, -1]), ("both", [1, -1]), (None, [1, -1])]
)
def test_the_fixed_perturbation_goes_on_each_half_unclipped(direction, signs):
    moved = trainer(adv_dir=direction).perturb(None, flat(255, 0), None, flat(8)) - flat(255, 0)
    torch.testing.assert_close(moved, flat(*(8 * sign for sign in signs)))


def test_the_other_methods_attack_the_batch_or_leave_it():
    net, labels = nearest_level(), torch.tensor([0, 2])
    moved = (trainer(pt_method="adv", adv_dir="na").perturb(net, flat(60, 180), labels, None) - flat(60, 180)) * 255
    assert (moved[0] >= 1.99).all() and (moved[1] <= -1.99).all() and moved.abs().max() <= 8.001
    assert trainer(pt_method="normal").perturb(net, flat(60, 180), labels, None).equal(flat(60, 180))
    with pytest.raises(ValueError, match="only dir_adv has one"):
        PostTraining(pt_method="adv", adv_dir="pos")


def test_one_step_is_nesterovs_on_the_two_classes():
    net = nearest_level()
    F.cross_entropy(net(flat(120, 60)), torch.tensor([1, 0])).backward()
    tuned = trainer(net, pt_method="normal", pt_iter=1, pt_lr=0.1).tuned_for(flat(95), 0)
    torch.testing.assert_close(tuned[1].bias - net[1].bias, -0.1 * 1.9 * net[1].bias.grad, atol=5e-4, rtol=0)


def test_tuning_mends_a_skewed_boundary_and_forgets_it_afterwards():
    net = nearest_level(skew=0.5)
    before, defense = copy.deepcopy(net.state_dict()), trainer(net, pt_method="normal", pt_lr=0.05)
    images = flat(100, 60, 100)
    assert models.predict(net, images).tolist() == [0, 0, 0] and defense.predict(images).tolist() == [1, 0, 1]
    torch.testing.assert_close(net.state_dict(), before)


def test_the_report_finds_what_the_budget_allows():
    defense, images, labels = trainer(pt_iter=2), flat(60, 84, 120, 200), torch.tensor([0, 0, 1, 2])
    findings = list(attack_post_training(defense, images, labels, eps=16 / 255, rounds=1))
    assert (findings[0].defended, findings[2].base, findings[-1].worst_case) == (4, 3, 3) and len(findings) == 7
