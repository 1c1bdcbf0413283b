"""Replayed passes and steps against plain ones, and models that must not be replayed."""

import gc
import random
import warnings
from dataclasses import replace

import pytest
import torch
from torch import nn

from advarena import attacks, defenses, models
from advarena.attacks import losses
from advarena.attacks.victim import open_victim
from advarena.defenses import Recipe
from advarena.defenses.training import learner
from advarena.defenses.training.methods import METHODS
from advarena.models.memory import KEPT
from tests.nets import Wrapped, bright_halves, fashion, linear

pytestmark = pytest.mark.gpu


@pytest.fixture
def replays(monkeypatch):
    seen, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: (seen.append(id(graph)), replay(graph)))
    return seen


def errors(net, images):
    """Of the quick logits, loss and gradient, relative to the model's own."""

    points, labels = images.cuda(), torch.arange(len(images), device="cuda") % 2
    with open_victim(net, images, labels, passes=10) as victim:
        probes = (victim.probe(losses.logit, labels, exact=exact, transform=torch.square) for exact in (False, True))
        pairs = zip(*(probe(points, labels) for probe in probes), strict=True)
        return [float((ours - exact).norm() / exact.norm()) for ours, exact in pairs]


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_a_model_is_recorded_once_and_follows_its_weights(replays, device):
    net, images = models.load("fashion/madry").to(device), fashion(128)[0]
    assert max(errors(net, images)) < 0.2
    recorded = set(replays)
    net.load_state_dict(models.load("fashion/gairat").state_dict())
    list(net.parameters())[-2].data.neg_()  # which leaves no trace
    replays.clear()
    assert max(errors(net, images[:120])) < 0.2 and set(replays) == recorded and len(recorded) == 2


def test_a_change_that_the_model_does_not_show_is_noticed(replays):
    (net, images, _), scale = linear(), [1.0]
    model = Wrapped(net, after=lambda logits: logits * scale[0]).cuda()
    model.batches = type("Deaf", (), {"append": lambda *_: None})()
    assert max(errors(model, images)) < 1e-5 and replays
    scale[0] = 1.01
    assert max(errors(model, images)) < 1e-5


def test_graphs_go_with_their_model():
    net, images, labels = linear()
    attacks.pgd(net, images, labels, eps=0.1)
    gc.collect()
    before = len(KEPT)
    del net
    gc.collect()
    assert len(KEPT) == before - 1


class Lambda(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.step = step

    def forward(self, images):
        return self.step(images)


STEPS = {
    "python's random": lambda x: x * (1 + (random.random() < 1e-9)),
    "torch's random": lambda x: x + 0 * torch.randn_like(x),
    "a branch": lambda x: x if x.mean() > 0 else -x,
    "a constant": lambda x: x * torch.tensor([1.0], device=x.device),
    "waiting": lambda x: (torch.cuda.synchronize(), x)[1],
}


@pytest.mark.parametrize("step", STEPS)
def test_a_model_that_cannot_be_replayed_is_run_and_leaves_torch_in_order(replays, step):
    net, images, labels = linear(2)
    adversarial = attacks.pgd(nn.Sequential(Lambda(STEPS[step]), net), images, labels, eps=0.05)
    torch.testing.assert_close(adversarial, attacks.fgsm(net, images, labels, eps=0.05))
    assert not replays and not torch.rand(9, device="cuda").equal(torch.rand(9, device="cuda"))
    torch.cuda.empty_cache()
    assert attacks.pgd(net, images, labels, eps=0.05).equal(adversarial) and replays


def test_replayed_attacks_succeed_as_often_as_plain_ones_and_repeat(replays):
    net, (images, labels) = models.load("fashion/standard"), fashion(300)
    first, again, plain = (attacks.apgd(net, images, labels, eps=3 / 255, steps=20, fast=fast) for fast in (1, 1, 0))
    fooled = [models.predict(net, points) != labels for points in (first, plain)]
    assert len(replays) > 40 and first.equal(again)
    assert 40 < fooled[1].sum() < 240 and (fooled[0] != fooled[1]).sum() <= 4


def waits(work):
    with warnings.catch_warnings(record=True, action="always") as caught:
        torch.cuda.set_sync_debug_mode("warn")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode("default")
    return sum("called a synchronizing" in str(warning.message) for warning in caught)


@pytest.mark.parametrize(
    ("attack", "unit"), [(attacks.pgd, "steps"), (attacks.apgd, "steps"), (attacks.square, "queries")]
)
def test_an_attack_seldom_waits(attack, unit):
    net, images, labels = (part.cuda() for part in linear())
    _, short, long = (waits(lambda n=n: attack(net, images, labels, eps=1e-6, **{unit: n})) for n in (8, 8, 88))
    assert short and long - short <= (0 if attack is attacks.pgd else 30)


RECIPES = [Recipe(method, steps=2, begin_epoch=1) for method in METHODS] + [
    Recipe("fast-fgsm", attack_start="previous", optimiser="muon", average=1.0, shift=1, flip=True, cutout=2),
    Recipe("manifold", graph="dense", gamma_hamming=1.0, optimiser="adam", autoaugment=True),
    Recipe("madry", "resnet-18", steps=2, precision="fp32", lr=0.01),
    Recipe("trades", "resnet-18", steps=2, lr=0.01),
]


@pytest.mark.parametrize("recipe", RECIPES, ids=lambda recipe: f"{recipe.method} {recipe.architecture}")
def test_replayed_training_takes_the_steps_of_plain_training(monkeypatch, replays, recipe):
    def run():
        losses, extra = [], bright_halves(40, 1) if recipe.method == "rst" else None
        settings = replace(recipe, epochs=2, batch_size=16, held_out=16)
        net = defenses.train(
            *bright_halves(176), 2, settings, extra=extra, on_step=lambda *step: losses.append(step[2])
        )
        return torch.tensor(losses), net.state_dict()

    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)
    monkeypatch.setattr("advarena.defenses.training.validation.ATTACK_STEPS", 1)
    replayed = run()
    assert len(replays) == 20
    monkeypatch.setattr(learner, "REPLAYED_STEPS", 99)
    torch.testing.assert_close(replayed, run(), atol=1e-3, rtol=1e-3)
