"""Defenses that hide their gradients. Behind most is a linear classifier, whose robust images are known exactly."""

import copy
import warnings

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage
from torch import nn
from torch.jit._script import script
from torch.nn import functional as F

from advarena import attacks, models
from advarena.attacks.evaluation import ladder, run
from advarena.attacks.evaluation.diagnosis import diagnose
from advarena.attacks.evaluation.result import Stage
from advarena.attacks.evaluation.state import State
from advarena.attacks.unmasking import placement
from advarena.tools.benchmarks.gallery.comparison import GALLERY, adaptive_attack
from tests.nets import Wrapped, distances, fashion, linear

EPS = 0.02


def through_numpy(x):
    return torch.from_numpy(x.detach().cpu().numpy().copy()).to(x)


class Defense(nn.Module):
    def __init__(self, net, run):
        super().__init__()
        self.net, self.run = net, run

    def forward(self, images):
        return self.run(self.net, images)


def with_bgr(net):
    other = copy.deepcopy(net)
    other[1].weight.data = other[1].weight.data.view(-1, 3, 16).flip(1).flatten(1) / -255
    return Defense(other, lambda net, x: net(through_numpy(x.flip(1) * -255)))


def scripted(net):
    with warnings.catch_warnings(action="ignore"):
        return script(net)


def voting(net, x):
    votes = F.one_hot(net(through_numpy(x).repeat(3, 1, 1, 1)).argmax(1), 3)
    return votes.view(3, len(x), 3).float().mean(0)


def filled_in(net, x):
    result = torch.zeros_like(x)
    for row, image in enumerate(x):
        result[row] = torch.tensor(image.numpy())
    return net(result)


HIDING = {
    "NumPy": lambda net: Defense(net, lambda net, x: net(through_numpy(x))),
    "an unregistered network": lambda net: Defense(None, lambda _, x: net(through_numpy(x))),
    "functional": lambda net: Defense(net, lambda net, x: F.linear(through_numpy(x).flatten(1), *net.parameters())),
    "whole numbers": lambda net: Defense(net, lambda net, x: net((x * 8192).long() / 8192)),
    "rounding in place": lambda net: Defense(net, lambda net, x: net(x.mul_(8192).round_().div_(8192))),
    "floor division": lambda net: Defense(net, lambda net, x: net(x // 2**-13 / 8192)),
    "negated BGR from 0 to 255": with_bgr,
    "no_grad": lambda net: Defense(net, torch.no_grad()(lambda net, x: net(x))),
    "inference mode": lambda net: Defense(net, torch.inference_mode()(lambda net, x: net(through_numpy(x)))),
    "TorchScript": lambda net: Defense(scripted(net), torch.no_grad()(lambda net, x: net(through_numpy(x)))),
    "one at a time": lambda net: Defense(net, lambda net, x: torch.cat([net(through_numpy(one[None])) for one in x])),
    "filled in": lambda net: Defense(net, filled_in),
    "an answer in NumPy": lambda net: Defense(net, lambda net, x: net(x).softmax(1).detach().numpy()),
    "a vote": lambda net: Defense(net, voting),
    "between layers": lambda net: Defense(
        nn.Sequential(nn.BatchNorm2d(3, eps=1e-9), net).eval(), lambda net, x: net[1](through_numpy(net[0](x)))
    ),
}


@pytest.mark.parametrize("name", HIDING)
def test_gradients_alone_break_what_can_be_broken(name, monkeypatch):
    monkeypatch.setattr(ladder, "_exact_searches", lambda *_: [])
    net, images, labels = linear(3, count=12)
    exact, model = distances(net, images, labels), HIDING[name](net).eval()
    result = attacks.evaluate(model, images, labels, eps=EPS, surrogate=[])
    assert not result.robust[exact < 0.98 * EPS].any() and result.robust[exact > 1.02 * EPS].all()
    assert sum(stage.broken for stage in result.stages[:2]) >= (exact < 0.98 * EPS).sum() > 0
    assert result.stages[0].attack == "cross-entropy, 20 steps" and "masks its gradients" in " ".join(result.notes)
    assert result.robust.equal(models.predict(model, result.adversarial) == labels)


def test_a_thermometer_code_is_seen_through():
    net, images, labels = linear(3)
    levels = (torch.arange(64).view(-1, 1, 1) + 0.5) / 64
    decode = nn.Conv2d(192, 3, 1, groups=3, bias=False)
    decode.weight.data.fill_(1 / 64)
    model = Defense(nn.Sequential(decode, net), lambda net, x: net((x[:, :, None] > levels).flatten(1, 2).float()))
    adversarial = attacks.evaluate(model, images, labels, eps=0.05, attack="pgd").adversarial
    breakable = distances(net, images, labels) < 0.04
    assert breakable.sum() > 10 and (models.predict(model, adversarial) != labels)[breakable].all()


def test_a_projection_is_attacked_along_its_own_axes():
    net, images, _ = linear(2)
    axes = torch.linalg.qr(torch.randn(48, 12, generator=torch.Generator().manual_seed(0))).Q
    model = Defense(net, lambda net, x: net(through_numpy((x.flatten(1) - 0.5) @ axes @ axes.T + 0.5).view_as(x)))
    same = copy.deepcopy(net)
    same[1].weight.data = net[1].weight.data @ axes @ axes.T
    same[1].bias.data = -same[1].weight.data.sum(1) / 2
    labels = same(images).argmax(1)
    exact = distances(same, images, labels)
    eps = float(exact.quantile(0.5))
    assert attacks.evaluate(model, images, labels, eps=eps, attack="pgd").robust.equal(exact > eps)


def test_placements_are_found_to_a_fraction_of_a_pixel():
    images, rng = fashion(24)[0], np.random.default_rng(0)
    turns, shifts = rng.uniform(-0.3, 0.3, 24), rng.uniform(-2, 2, (24, 2))
    moved, truth = [], []
    for image, turn, shift in zip(images[:, 0].numpy(), turns, shifts, strict=True):
        matrix = 0.9 * np.array([[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        offset = 14 + shift - matrix @ [14, 14]
        moved.append(
            Image.fromarray(image).transform((28, 28), Image.AFFINE, np.c_[matrix, offset].ravel(), Image.BILINEAR)
        )
        truth.append(np.c_[matrix, shift / 14])
    found = placement.are_moved(images, torch.tensor(np.array(moved))[:, None])
    assert ((found - torch.tensor(np.array(truth))).abs().sum(2).amax(1) * 14).quantile(0.8) < 0.3
    blurred = torch.tensor(ndimage.median_filter(images.numpy(), (1, 1, 3, 3)))
    assert placement.are_moved(images, blurred) is None


@pytest.mark.parametrize("name", GALLERY)
def test_one_short_attack_undoes_each_defense_of_the_gallery(name):
    torch.manual_seed(0)
    images, labels = fashion(216)
    defense = GALLERY[name](models.load("fashion/standard-small"), images[16:]).eval()
    images, labels = images[:12], labels[:12]
    found = attacks.pgd(diagnose(defense, images, 0.2).routes[0].model, images, labels, eps=0.2, momentum=0.75)
    clean, left = ((models.predict(defense, points) == labels).sum() for points in (images, found))
    assert clean >= 8 and left <= 1


def test_the_ladder_keeps_up_with_an_attack_written_for_the_defense(monkeypatch):
    monkeypatch.setattr(ladder, "_exact_searches", lambda *_: [])
    images, labels = fashion(8)
    defense = GALLERY["bit-depth"](models.load("fashion/madry-small"), images).eval()
    left = (models.predict(defense, adaptive_attack(defense, images, labels, 0.15)) == labels).sum()
    assert 0 < attacks.evaluate(defense, images, labels, eps=0.15, surrogate=[]).robust.sum() <= left


def black_box(net, noise=0.0, labels_only=False):
    weight, bias = (part.detach().numpy() for part in net.parameters())
    rng = np.random.default_rng(0)

    def answer(_, x):
        pixels = x.detach().flatten(1).numpy()
        logits = (pixels + noise * rng.standard_normal(pixels.shape, np.float32)) @ weight.T + bias
        return np.eye(len(bias))[logits.argmax(1)] if labels_only else logits

    return Defense(None, answer)


@pytest.mark.parametrize(("noise", "search"), [(0, "Square"), (0.01, "SPSA")])
def test_a_black_box_is_searched_and_the_notes_name_nothing_else(noise, search):
    net, images, labels = linear(3)
    exact, result = distances(net, images, labels), attacks.evaluate(black_box(net, noise), images, labels, eps=EPS)
    assert not result.robust[exact < 0.7 * EPS].any() and result.robust[exact > 1.3 * EPS].all()
    assert [stage.attack.split(",")[0] for stage in result.stages] == [search]
    named = {word for word in ("Square", "SPSA", "EOT", "BPDA", "surrogate") if word in " ".join(result.notes)}
    assert named == {search}


def test_a_random_models_close_calls_are_settled_by_many_draws_and_attacked_all_the_same():
    net, images, labels = linear(2, count=300)
    sides = net(images).detach().diff()
    sigma = float(sides.abs().median())
    labels = labels ^ (torch.arange(300) % 2)
    right_share = torch.special.ndtr(sides[:, 0] * (2 * labels - 1) / sigma)
    torch.manual_seed(0)
    model = Wrapped(net, after=lambda logits: logits + sigma * torch.randn(len(logits), 1) * torch.tensor([0, 1]))
    result = attacks.evaluate(model, images, labels, eps=EPS, attack="pgd")
    clear = (right_share - 0.5).abs() > 0.13  # 15 draws would misjudge about one in seven at this distance
    assert (result.clean != (right_share > 0.5))[clear].sum() <= 2
    assert (result.adversarial != images).flatten(1).any(1)[right_share > 0.4].all()
    assert result.stages[0].left + result.stages[0].broken == result.clean.sum()


def test_bare_labels_need_a_surrogate():
    net, images, labels = linear(3)
    model = black_box(net, labels_only=True)
    with pytest.raises(ValueError, match=r"no attack can run.*--surrogate"):
        attacks.evaluate(model, images, labels, eps=EPS)
    result = attacks.evaluate(model, images, labels, eps=EPS, surrogate=[linear(3, seed=1)[0], net])
    assert result.robust.equal(distances(net, images, labels) > EPS) and "surrogate" in " ".join(result.notes)


def test_shipped_models_stand_in_for_a_black_box_of_their_dataset():
    images, labels = fashion(300)
    weights = torch.linalg.solve(
        images.flatten(1).T @ images.flatten(1) + 30 * torch.eye(784), images.flatten(1).T @ F.one_hot(labels).float()
    ).numpy()
    model = Defense(None, lambda _, x: np.eye(10)[(x.detach().flatten(1).numpy() @ weights).argmax(1)])
    result = attacks.evaluate(model, images[:8], labels[:8], eps=0.3)
    assert result.clean.sum() >= 6 and result.robust.sum() <= 4


@pytest.mark.parametrize("attack", ["autoattack", "pgd"])
def test_an_attack_that_cannot_run_gives_no_figure(attack):
    net, images, labels = linear(3)
    with pytest.raises(ValueError, match="needs gradients"):
        attacks.evaluate(black_box(net), images, labels, eps=EPS, attack=attack)


def test_progress_from_a_ladder_with_other_rungs_is_taken_up(tmp_path, monkeypatch):
    net, images, labels = linear(3)
    model, path = HIDING["NumPy"](net), tmp_path / "progress"
    monkeypatch.setattr(run, "fingerprint", lambda *_: "same")
    attacks.evaluate(model, images, labels, eps=0, resume=path)
    state = State.load(path, "same")
    state.stages, state.finished = [Stage("Square, 5,000 queries", 32, 0, 32, 1.0)], 1
    state.save(path, "same")
    result = attacks.evaluate(model, images, labels, eps=EPS, resume=path)
    assert [stage.attack for stage in result.stages[:2]] == ["Square, 5,000 queries", "cross-entropy, 20 steps"]
    assert result.robust.equal(distances(net, images, labels) > EPS)


def test_the_wrapper_keeps_the_step_and_takes_the_approximations_gradient():
    images = torch.rand(2, 1, 4, 4, requires_grad=True)
    for approximation, slope in ((None, torch.ones_like(images)), (torch.square, 2 * images)):
        result = attacks.BPDA(lambda x: x.numpy().round(), approximation)(images)
        assert result.equal(images.round()) and torch.autograd.grad(result.sum(), images)[0].allclose(slope)
    with pytest.raises(ValueError, match="same shape"):
        attacks.BPDA(lambda x: x[..., :2])(images)


def test_an_ordinary_model_that_resizes_gets_the_ordinary_ladder():
    images, labels = fashion(8)
    model = Wrapped(models.load("fashion/madry-small"))
    result = attacks.evaluate(model, F.interpolate(images, 40), labels, eps=EPS)
    assert result.notes == [] and len(result.stages) == 7
