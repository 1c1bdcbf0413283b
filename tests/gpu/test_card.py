"""Precision, memory and where a model runs."""

import copy
import warnings
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch import nn

from advarena import attacks, defenses, models
from advarena.attacks.evaluation.diagnosis import diagnose
from advarena.attacks.victim import open_victim
from advarena.models.inference import batch_size_for
from advarena.tools.benchmarks.gallery.comparison import GALLERY
from tests.nets import Wrapped, bright_halves, distances, fashion, linear

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("settings", ["default", "fast", "autocast"])
def test_verdicts_are_in_true_fp32_whatever_the_caller_has_set(settings):
    torch.manual_seed(0)
    net, images = models.build("resnet-18").eval(), torch.rand(32, 3, 32, 32)
    exact = copy.deepcopy(net).double()(images.double()).detach()
    torch.set_float32_matmul_precision("highest" if settings == "default" else "medium")
    try:
        with torch.autocast("cuda", enabled=settings == "autocast"):
            with open_victim(net, images, torch.zeros(1), passes=10) as victim:
                judged = victim.judge(images.cuda(), torch.zeros(32).long().cuda())[1].cpu()
            for ours in (judged, models.logits(net.cuda(), images)):
                assert (ours - exact).norm() < 1e-5 * exact.norm()
            assert torch.backends.cudnn.allow_tf32 and torch.is_autocast_enabled("cuda") == (settings == "autocast")
    finally:
        torch.set_float32_matmul_precision("highest")


def test_a_model_on_the_cpu_runs_on_the_card_and_is_left_where_it_was():
    class Normalising(Wrapped):
        def forward(self, images):
            self.seen = images.detach()
            devices.add(images.device.type)
            return super().forward(images * self.scale)

    (net, images, labels), devices = linear(3), set()
    model = Normalising(net, after=lambda logits: logits + 0 * net[1].bias)
    model.scale = torch.ones(3, 1, 1)
    with warnings.catch_warnings(action="error"):
        result = attacks.evaluate(model, images, labels, eps=0.02)
    assert devices == {"cuda"} and result.robust.equal(distances(net, images, labels) > 0.02)
    assert model(images).argmax(1).equal(labels)


def test_a_step_written_for_the_cpu_keeps_its_model_there_and_says_so():
    net, images, labels = linear(3)
    exact = distances(net, images, labels)
    model = Wrapped(net, before=lambda x: torch.from_numpy(np.clip(x.detach().numpy(), 0, 1)))
    for options in ({}, {"attack": "apgd"}, {"surrogate": linear(3, seed=1)[0]}):
        with pytest.warns(UserWarning, match="runs on the CPU.*numpy"):
            result = attacks.evaluate(model, images, labels, eps=0.02, **options)
        assert not result.robust[exact < 0.012].any() and result.robust[exact > 0.024].all()
    by_hand = nn.Sequential(attacks.BPDA(lambda x: x.numpy().round(3)), net)
    assert (net(attacks.pgd(by_hand, images, labels, eps=0.2)).argmax(1) != labels).all()


@pytest.mark.parametrize("where", ["before", "after"])
def test_a_trip_through_numpy_and_back_to_the_card(where):
    net, images, labels = linear(3)
    exact = distances(net, images, labels)
    trips = {
        "before": lambda x: torch.tensor(x.detach().cpu().numpy()).to(x),
        "after": lambda z: z.detach().cpu().numpy(),
    }
    result = attacks.evaluate(Wrapped(net, **{where: trips[where]}).cuda(), images.cuda(), labels.cuda(), eps=0.02)
    assert result.robust.is_cuda and not result.robust[exact < 0.016].any() and result.robust[exact > 0.024].all()


@pytest.mark.parametrize("name", GALLERY)
def test_each_defense_of_the_gallery_is_undone_on_the_card(name):
    torch.manual_seed(0)
    images, labels = (part.cuda() for part in fashion(216))
    defense = GALLERY[name](models.load("fashion/standard-small").cuda(), images[16:]).eval()
    images, labels = images[:12], labels[:12]
    with open_victim(defense, images, labels, passes=1):
        route = diagnose(defense, images, 0.2).routes[0]
    found = attacks.pgd(route.model, images, labels, eps=0.2, momentum=0.75)
    clean, left = ((models.predict(defense, points) == labels).sum() for points in (images, found))
    assert clean >= 8 and left <= 2


def test_a_label_out_of_range_never_reaches_the_card_where_it_would_be_fatal():
    net, images, labels = linear()
    attacks.pgd(net, images, labels, eps=0.1)
    with pytest.raises(ValueError, match="label 10 is out of range"):
        attacks.pgd(net, images, labels * 0 + 10, eps=0.1)


@contextmanager
def memory_limit(size):
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + size) / total)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def hungry(net, size):
    def before(images):
        torch.empty(len(images), size, dtype=torch.uint8, device=images.device)
        return images

    return Wrapped(net, before)


def test_batches_are_halved_until_they_fit():
    net, images, labels = linear(2, count=200)
    model, expected = hungry(net, 2**24), attacks.fgsm(net, images, labels, eps=0.05)
    with memory_limit(2**30):
        torch.testing.assert_close(attacks.pgd(model, images, labels, eps=0.05), expected)
        assert attacks.evaluate(model, images, labels, eps=0.02).robust.equal(distances(net, images, labels) > 0.02)
        assert defenses.smoothed_predict(model, images, sigma=1e-6, draws=20).equal(labels)
        assert models.predict(model.cuda(), images).equal(labels)


@pytest.mark.parametrize("attack", [attacks.pgd, attacks.evaluate])
def test_a_model_that_cannot_fit_is_an_error(attack):
    net, images, labels = linear()
    with memory_limit(2**28), pytest.raises(torch.OutOfMemoryError):
        attack(hungry(net, 2**30), images, labels, eps=0.1)


def test_a_training_batch_that_cannot_fit_names_the_setting():
    images, labels = (np.tile(part, (64, 8, 8, 1)[: part.ndim]) for part in bright_halves(64))
    with memory_limit(2**29), pytest.raises(ValueError, match="batch size from 2048"):
        defenses.train(images, labels, 2, defenses.Recipe(architecture="resnet-18", batch_size=2048))


def test_batches_follow_the_free_memory(monkeypatch):
    weights, photos, sizes = [torch.empty(25_000_000, device="cuda")], torch.empty(1, 3, 224, 224), []
    for free in (8, 64):
        monkeypatch.setattr("advarena.models.inference.free_bytes", lambda device, free=free: free * 2**30)
        sizes.append(batch_size_for(weights, photos))
    assert sizes == [32, 256]


def test_the_ladder_leaves_as_many_as_on_a_cpu(monkeypatch):
    net, (images, labels) = models.load("fashion/madry-small"), fashion(100)
    on_card = attacks.evaluate(net, images, labels, eps=0.1)
    assert on_card.robust.equal(models.predict(net, on_card.adversarial) == labels)
    monkeypatch.setattr("advarena.models.moving.best_device", lambda: torch.device("cpu"))
    assert (on_card.robust != attacks.evaluate(net, images, labels, eps=0.1).robust).sum() <= 1
