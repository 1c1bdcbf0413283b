"""Each loss against a closed form. On a linear model with two classes, the worst point and the way there are known."""

import copy
import math

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from advarena.defenses import Recipe
from advarena.defenses.training.methods import METHODS, TrainingBatch
from advarena.defenses.training.methods.adversarial import gairat_weights
from advarena.defenses.training.methods.inner import climb
from advarena.defenses.training.methods.manifold import HammingDistance, dense_roughness

EPS, STEP, STEPS = 0.1, 0.01, 10


def line(*margins):
    """A model and images with those margins. A step of the attack takes 0.04 off each."""
    net = nn.Sequential(nn.Flatten(), nn.Linear(4, 2))
    net[1].weight.data, net[1].bias.data = torch.tensor([[0.0] * 4, [1.0] * 4]), torch.tensor([0.0, -2.0])
    labels = torch.arange(len(margins)) % 2
    levels = 0.5 + torch.tensor(margins) * (2 * labels - 1) / 4
    return net, levels.view(-1, 1, 1, 1).repeat(1, 1, 2, 2), labels


def loss(net, images, labels, method, epoch=1, is_extra=None, **settings):
    torch.manual_seed(0)
    settings = {"eps": EPS, "step_size": STEP, "attack_start": "zero", "begin_epoch": 1} | settings
    return METHODS[method](net, TrainingBatch(images, labels, epoch, is_extra), Recipe(method, **settings))


def at_margins(*margins):
    return F.softplus(-torch.tensor(margins))


def kl(clean, other):
    p, q = torch.sigmoid(torch.as_tensor(clean)), torch.sigmoid(torch.as_tensor(other))
    return p * (p / q).log() + (1 - p) * ((1 - p) / (1 - q)).log()


def test_madry_and_fast_fgsm_reach_the_worst_corner():
    problem, expected = line(-0.1, 0.1, 0.9), at_margins(-0.5, -0.3, 0.5).mean()
    torch.testing.assert_close(loss(*problem, "madry", attack_start="random", step_size=None), expected)
    torch.testing.assert_close(loss(*problem, "fast-fgsm", step_size=None), expected)


def test_one_step_from_a_random_start_keeps_black_pixels_off_the_corners():
    torch.manual_seed(0)
    batch = TrainingBatch(torch.zeros(1000, 1, 2, 2), torch.zeros(1000).long())
    points, _ = climb(line(0.0)[0], batch, Recipe("fast-fgsm", eps=EPS))
    # Up by 1.25 eps from U(-eps, eps): three eighths end inside.
    assert (points < EPS - 1e-6).float().mean() == pytest.approx(3 / 8, abs=0.03) and points.min() >= 0


def test_n_fgsm_adds_a_whole_step_to_wide_noise():
    net, images, labels = line(*[0.0] * 500)
    seen = []
    net.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].detach()))
    loss(net, images, labels, "n-fgsm", step_size=None)
    noisy, attacked = seen
    torch.testing.assert_close(attacked - noisy, EPS * (1 - 2.0 * labels).view(-1, 1, 1, 1).expand_as(images))
    quantiles = (noisy - images).quantile(torch.tensor([0, 0.25, 0.75, 1])) / EPS
    assert quantiles.tolist() == pytest.approx([-2, -1, 1, 2], abs=0.1)


@pytest.mark.parametrize("method", ["madry", "fast-fgsm", "gairat"])
def test_in_l2_the_margin_falls_by_eps_times_the_length_of_the_weights(method):
    value = loss(*line(0.9, 0.9), method, norm="l2", eps=0.3, step_size=None)
    torch.testing.assert_close(value, at_margins(0.9 - 0.3 * 2).mean(), atol=1e-4, rtol=0)


def test_awp_takes_the_gradient_where_each_layer_has_moved_up_the_loss():
    net, images, labels = convolutional()
    untouched, moved = copy.deepcopy(net), copy.deepcopy(net)
    F.cross_entropy(moved(images), labels).backward()
    for layer in (moved[0], moved[4]):
        layer.weight.data += 0.05 * layer.weight.data.norm() * layer.weight.grad / layer.weight.grad.norm()
    moved.zero_grad()
    expected = F.cross_entropy(moved(images), labels)
    value = loss(net, images, labels, "standard", awp=0.05)
    (value + expected).backward()
    torch.testing.assert_close(value, expected)
    torch.testing.assert_close(*([weight.grad for weight in model.parameters()] for model in (net, moved)))
    assert (
        all(map(torch.equal, net.parameters(), untouched.parameters(), strict=True)) and net[1].num_batches_tracked == 1
    )


@pytest.mark.parametrize("method", METHODS)
def test_awp_raises_the_loss_of_every_method_once_it_has_begun(method):
    def at(epoch, awp):
        return loss(*convolutional(), method, epoch, steps=2, epochs=20, awp=awp, awp_stages="0,50%:1")

    assert at(9, 0.01) == at(9, 0.0) and at(10, 0.01) > at(10, 0.0)


def test_a_loss_power_bounds_the_loss():
    expected = (1 - torch.sigmoid(torch.tensor([-0.5, 0.5])) ** 0.5).mean() / 0.5
    torch.testing.assert_close(loss(*line(-0.1, 0.9), "madry", attack_loss="margin", loss_power=0.5), expected)


def test_the_previous_start_goes_on_from_the_last_batch():
    net, images, labels = line(0.9, 0.9)
    batch, recipe = TrainingBatch(images, labels), Recipe("fast-fgsm", eps=EPS, step_size=STEP, attack_start="previous")
    sizes = [(climb(net, batch, recipe)[0] - images).abs().max().item() for _ in range(3)]
    assert sizes == pytest.approx([0.01, 0.02, 0.03], abs=1e-6)


def test_eps_ramps_with_the_epoch():
    expected = at_margins(0.9 - 0.4 * 0.5).mean()
    torch.testing.assert_close(loss(*line(0.9), "madry", epoch=15, eps_ramp="10:0,20:1"), expected)


def test_kappa_counts_right_iterates_from_the_start_and_without_the_last():
    net, images, labels = line(-0.1, 0.02, 0.14, 0.38, 0.9)
    _, kappa = climb(net, TrainingBatch(images, labels), Recipe(eps=EPS, step_size=STEP, attack_start="zero"))
    assert kappa.tolist() == [0, 1, 4, 10, 10]


def test_gairat_weights_match_the_test_vector():
    kappa = torch.tensor([0, 4, 10])
    assert gairat_weights(kappa, 10, "tanh", -1).tolist() == pytest.approx([0.99966, 0.5, 6.1e-6], rel=0.01)
    assert gairat_weights(kappa, 10, "sigmoid", -1).tolist() == pytest.approx(
        [1 / (1 + math.exp(u)) for u in (-4, 0, 6)]
    )
    assert gairat_weights(kappa, 10, "discrete", -1).tolist() == pytest.approx([1, 7 / 11, 1 / 11])


def test_gairat_is_the_weighted_mean_once_the_burn_in_is_over():
    problem, losses = line(-0.1, 0.14, 0.9), at_margins(-0.5, -0.26, 0.5)
    weights = (1 + torch.tanh(torch.tensor([4.0, 0.0, -6.0]))) / 2
    torch.testing.assert_close(loss(*problem, "gairat", epoch=3, begin_epoch=3), weights @ losses / weights.sum())
    torch.testing.assert_close(loss(*problem, "gairat", epoch=2, begin_epoch=3), losses.mean())


def test_a_batch_of_guarded_images_has_a_finite_loss():
    assert loss(*line(0.9, 0.9), "gairat", lam=-20.0).item() == pytest.approx(at_margins(0.5).item())


@pytest.mark.parametrize(
    ("tau", "ends"), [("0", (-0.02, -0.1, 0.5)), ("2", (-0.1, -0.18, 0.5)), ("2,5:0", (-0.02, -0.1, 0.5))]
)
def test_fat_stops_tau_steps_after_the_first_mistake_and_keeps_the_order(tau, ends):
    torch.testing.assert_close(loss(*line(0.14, -0.1, 0.9), "fat", epoch=5, tau=tau), at_margins(*ends).mean())


def test_gair_fat_weighs_each_image_by_its_own_kappa():
    weights = (1 + torch.tanh(torch.tensor([1.0, 5.0, -5.0]))) / 2
    expected = weights @ at_margins(-0.02, -0.1, 0.5) / weights.sum()
    torch.testing.assert_close(loss(*line(0.14, -0.1, 0.9), "gair-fat", lam=0.0), expected)


def convolutional():
    torch.manual_seed(1)
    net = nn.Sequential(nn.Conv2d(1, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.Flatten(), nn.Linear(16, 3))
    return net, torch.rand(32, 1, 4, 4), torch.arange(32) % 3


@pytest.mark.parametrize(
    ("method", "settings", "same_as"),
    [
        ("gairat", {"lam": math.inf}, "madry"),
        ("gairat", {"lam": math.inf, "weighting": "sigmoid"}, "madry"),
        ("fat", {"tau": str(STEPS)}, "madry"),
        ("gair-fat", {"lam": math.inf}, "fat"),
        ("gair-rst", {"lam": 11.0}, "trades"),
        ("trades", {"beta": 0.0}, "standard"),
    ],
)
def test_reductions(method, settings, same_as):
    def gradient(method, **settings):
        net, images, labels = convolutional()
        return torch.autograd.grad(loss(net, images, labels, method, attack_start="random", **settings), net[0].weight)[
            0
        ]

    torch.testing.assert_close(gradient(method, **settings), gradient(same_as))
    assert not torch.allclose(gradient(method), gradient(same_as))


@pytest.mark.parametrize(("method", "passes"), [("madry", 1), ("fast-fgsm", 2), ("trades", 2), ("manifold", 1)])
def test_which_passes_batch_norm_learns_from(method, passes):
    net, images, labels = convolutional()
    loss(net, images, labels, method)
    assert net.training and net[1].num_batches_tracked == passes


def test_trades_has_the_value_and_the_gradient_of_its_formula():
    net, images, labels = line(0.0)  # at a margin of 0, both ways out are as good
    value = loss(net, images, labels, "trades", step_size=EPS)
    torch.testing.assert_close(value, math.log(2) + 6 * kl(0.0, 0.4))
    bias = torch.zeros((), requires_grad=True)  # through both distributions
    slopes = [torch.autograd.grad(F.softplus(bias) + 6 * kl(bias, bias + way), bias)[0].item() for way in (0.4, -0.4)]
    assert min(abs(torch.autograd.grad(value, net[1].bias, retain_graph=True)[0][1] - slope) for slope in slopes) < 1e-5


def test_gair_rst_gives_guarded_images_the_margin_attack_without_normalising():
    net, images, labels = line(1.0)
    weight = (1 + math.tanh(4 + 5 - 10)) / 2
    options = [at_margins(1.0)[0] + 6 * (weight * kl(1.0, end) + (1 - weight) * kl(1.0, 0.6)) for end in (0.6, 1.4)]
    values = [loss(net, images, labels, "gair-rst", lam=lam, step_size=EPS) for lam in (4.0, -20.0)]
    assert min(abs(values[0] - option) for option in options) < 1e-5
    torch.testing.assert_close(values[1], at_margins(1.0)[0] + 6 * kl(1.0, 0.6))


def test_noise_is_gaussian_and_clipped():
    net, images, labels = line(0.5, 1.9)
    torch.manual_seed(0)
    noisy = net((images + 0.3 * torch.randn_like(images)).clamp(0, 1))
    torch.testing.assert_close(loss(net, images, labels, "noise", sigma=0.3), F.cross_entropy(noisy, labels))
    drift = kl(net(images)[:, 1], noisy[:, 1]).mean()
    torch.testing.assert_close(
        loss(net, images, labels, "rst-stab", sigma=0.3), at_margins(0.5, 1.9).mean() + 6 * drift
    )


def test_extra_labels_can_be_ignored_and_their_entropy_charged():
    problem, is_extra = line(0.5, 0.0), torch.tensor([False, True])
    value = loss(*problem, "standard", is_extra=is_extra, extra_weight=0.0, entropy_weight=2.0)
    torch.testing.assert_close(value, at_margins(0.5)[0] + 2 * math.log(2))


def test_the_dense_graph_is_the_sum_over_pairs():
    images, outputs = torch.rand(5, 1, 2, 2), torch.rand(5, 3)
    pairs = [
        (outputs[i] - outputs[j]).square().sum() * (-(images[i] - images[j]).square().sum() / 0.7).exp()
        for i in range(5)
        for j in range(5)
    ]
    torch.testing.assert_close(dense_roughness(images, outputs, 0.7), sum(pairs) / 25)


def test_the_sparse_graph_joins_opposite_corners():
    net = nn.Sequential(nn.Flatten(), nn.Linear(1, 2))
    net[1].weight.data, net[1].bias.data = torch.tensor([[0.0], [10.0]]), torch.tensor([0.0, -5.0])
    gap = torch.sigmoid(torch.tensor(1.0)) - torch.sigmoid(torch.tensor(-1.0))
    value = loss(net, torch.full((4, 1, 1, 1), 0.5), torch.zeros(4).long(), "manifold", gamma_output=3.0)
    torch.testing.assert_close(value, math.log(2) + 3 * 2 * gap**2)


def test_a_sharp_hamming_embedding_counts_the_units_that_differ():
    plus, minus = torch.tensor([[1.0, 1, -1, -1]]), torch.tensor([[1.0, -1, -1, -1]])
    with HammingDistance(1, alpha=100) as hamming:
        nn.ReLU(inplace=True)(torch.cat([plus, plus, minus]))
    assert hamming.value().tolist() == [0.25]
    net, images, labels = convolutional()
    assert loss(copy.deepcopy(net), images, labels, "manifold", gamma_hamming=9.0) > loss(
        net, images, labels, "manifold"
    )


@pytest.mark.parametrize(
    ("method", "pieces"), [*((method, {}) for method in METHODS), ("n-fgsm", {"norm": "l2", "awp": 0.01})]
)
def test_a_step_never_reads_a_value_from_its_device(method, pieces):
    net, images, labels = (part.to("meta") for part in convolutional())
    value = loss(net, images, labels, method, is_extra=labels > 0, steps=2, step_size=None, precision="fp32", **pieces)
    assert torch.autograd.grad(value, net[0].weight)[0].is_meta


def test_fat_holds_stopped_images_still_where_it_cannot_drop_them(monkeypatch):
    problem = (*line(0.14, -0.1, 0.9), "gair-fat")
    expected = loss(*problem, lam=0.0, tau="1")
    monkeypatch.setattr("advarena.models.hardware.runs_ahead", lambda device: True)
    torch.testing.assert_close(loss(*problem, lam=0.0, tau="1"), expected)
