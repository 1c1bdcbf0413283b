"""A model that works in place and wraps its output gets the answers that its plain twin gets."""

import pytest
import torch

from advarena import defenses, models
from advarena.defenses.post_training.adaptive import attack_post_training
from advarena.harness.arena.settings import Settings
from advarena.tools.datasets.arrays import load_arrays
from tests.nets import Wrapped, fashion


def post_training(net, images, labels):
    data = load_arrays(Settings(images=100))
    settings = defenses.PostTraining(pt_method="adv", pt_iter=1, pt_batch=4, pt_eps=0.3)
    trainer = defenses.PostTrainer(net, data.pixels, data.labels, settings)
    return list(attack_post_training(trainer, images, labels, eps=0.01, rounds=1))


def smoothing(net, images, labels):
    return defenses.certify(net, images, sigma=0.25, draws=100).radius.tolist()


def voting(net, images, labels):
    return defenses.ensemble_vote(images, [net, net], net, seed=0).tolist()


@pytest.mark.parametrize("defense", [post_training, smoothing, voting])
def test_in_place_and_wrapped(defense):
    network, (images, labels) = models.load("fashion/madry-small").network, fashion(2)
    awkward = Wrapped(network, lambda x: x.sub_(0.5).div_(0.25), lambda logits: {"logits": logits})
    assert defense(awkward, images, labels) == defense(Wrapped(network, lambda x: (x - 0.5) / 0.25), images, labels)
    assert torch.equal(images, fashion(2)[0])
