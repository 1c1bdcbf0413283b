"""Each attack against a closed form, a published setting or a peer."""

from functools import partial

import pytest
import torch
import torchattacks
from torch.nn import functional as F

from advarena import attacks, models
from advarena.attacks import losses
from advarena.attacks.auto_pgd import check_windows
from advarena.attacks.proposals import square_side
from advarena.attacks.square_search import area_at
from tests.nets import Wrapped, distances, fashion, linear


@pytest.mark.parametrize(
    "attack", [attacks.fgsm, attacks.iterative_fgsm, attacks.momentum_fgsm, attacks.pgd, attacks.pgd20]
)
def test_two_classes_have_one_best_corner(attack):
    net, images, labels = linear(2)
    weight = net[1].weight.detach()
    corner = images + 0.05 * (weight[1 - labels] - weight[labels]).sign().view_as(images)
    torch.testing.assert_close(attack(net, images, labels, eps=0.05), corner)
    torch.testing.assert_close(attack(net, images, 1 - labels, eps=0.05, targeted=True), corner)


@pytest.mark.parametrize(
    "attack",
    [attacks.apgd, attacks.pgd_plus, attacks.margin_pgd, attacks.carlini_wagner, partial(attacks.square, queries=2000)],
)
def test_the_nearest_boundary_is_found_to_within_a_quarter(attack):
    net, images, labels = linear(2)
    exact = distances(net, images, labels)
    eps = float(exact.median()) * 1.01
    fooled = net(attack(net, images, labels, eps=eps)).argmax(1) != labels
    assert fooled[exact < eps / 1.25].all() and not fooled[exact > eps].any()


@pytest.mark.parametrize("targeted", [False, True])
def test_the_same_images_as_torchattacks(targeted):
    net, (images, labels) = models.load("fashion/madry"), fashion(32)
    labels = (labels + 3) % 10 if targeted else labels
    options = {"eps": 0.06, "steps": 10, "step_size": 0.01, "targeted": targeted, "fast": False}
    for ours, peer in (
        (attacks.iterative_fgsm, torchattacks.PGD(net, 0.06, 0.01, 10, random_start=False)),
        (partial(attacks.momentum_fgsm, momentum=0.0), torchattacks.MIFGSM(net, 0.06, 0.01, 10, decay=0.0)),
        (attacks.momentum_fgsm, torchattacks.MIFGSM(net, 0.06, 0.01, 10)),
    ):
        if targeted:
            peer.set_mode_targeted_by_label(quiet=True)
        assert ((ours(net, images, labels, **options) - peer(images, labels)).abs() < 1e-5).float().mean() > 0.98


def test_pgd_runs_every_step_unless_told_to_stop():
    net, images, labels = linear(count=5)
    for options, passes in (({}, 7), ({"eot": 3}, 21)):
        counted = Wrapped(net)
        attacks.pgd(counted, images, labels, eps=0.2, steps=7, **options)
        assert counted.batches == [5] * passes
    counted = Wrapped(net)
    attacks.pgd(counted, images, labels, eps=0.2, steps=50, step_size=0.2, restarts=5, stop_early=True)
    assert sum(counted.batches) < 50


def test_eot_sees_through_noise():
    net, images, labels = linear(2)
    noisy = Wrapped(net, lambda x: x * (1 + 3 * torch.randn_like(x)))
    corner = attacks.fgsm(net, images, labels, eps=0.05)
    torch.manual_seed(0)
    one, many = ((attacks.fgsm(noisy, images, labels, eps=0.05, eot=n) == corner).float().mean() for n in (1, 200))
    assert one < 0.7 and many > 0.99


def test_the_2017_attacks_follow_their_published_settings():
    (first, images, labels), second = linear(), linear(seed=1)[0]
    targets, eps = (labels + 1) % 10, 0.08
    expected = images.clone()
    for _ in range(22):
        expected.requires_grad_()
        loss = sum(
            w * F.cross_entropy(net(expected), targets, label_smoothing=0.1) for net, w in ((first, 1), (second, 0.7))
        )
        expected = (
            (expected - eps / 8 * torch.autograd.grad(loss, expected)[0].sign())
            .clamp(images - eps, images + eps)
            .detach()
        )
    assert ((attacks.arrival([first, second], images, targets, eps=eps) - expected).abs() < 1e-5).float().mean() > 0.99

    net, images, labels = linear(2)
    uphill = (attacks.fgsm(net, images, labels, eps=eps) - images).sign()
    eighths = ((attacks.cosmos(net, images, labels, eps=eps) - images) * uphill * 8 / eps).round()
    assert set(eighths.unique().tolist()) == {1, 8}  # nine steps up from the far corner, or held at the near one


def test_published_schedules():
    assert list(check_windows(100)) == [22, 41, 57, 70, 80, 87, 93, 99]
    assert [square_side(area_at(query), 32, 32) for query in (0, 10, 11, 51, 4999)] == [29, 29, 20, 14, 3]


def test_losses_on_a_worked_example():
    logits, label = torch.tensor([[-1.0, -3.0, -4.0, -8.0]], requires_grad=True), torch.tensor([0])
    assert losses.margin(logits, label, False) == -2 and losses.margin(logits, label + 2, True) == -3
    assert losses.dlr(logits, label, False).item() == pytest.approx(-2 / 3)
    assert losses.dlr(logits, label + 2, True).item() == pytest.approx(-3 / 5)
    ours, plain = (
        torch.autograd.grad(loss, logits)[0]
        for loss in (losses.unsaturated_cross_entropy(logits, label, False), F.cross_entropy(logits, label))
    )
    torch.testing.assert_close(F.normalize(ours), F.normalize(plain))
