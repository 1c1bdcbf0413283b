"""The attacks and `evaluate` in L2, L1 and L0, against what is known exactly of linear models."""

import shutil
from functools import partial
from pathlib import Path

import pytest
import torch
import torchattacks
from torch import nn

from advarena import attacks
from advarena.attacks.evaluation import ladder
from tests.nets import Wrapped, distances, linear, measured

EPS = {"l2": 0.35, "l1": 1.3, "l0": 1}
ATTACKS = {
    "fgsm": (attacks.fgsm, EPS),
    "pgd": (partial(attacks.pgd, stop_early=True), EPS),
    "momentum": (attacks.momentum_fgsm, ["l2", "l1"]),
    "apgd": (partial(attacks.apgd, steps=30), ["l2", "l1"]),
    "sparse": (partial(attacks.sparse_pgd, steps=10, restarts=2), ["l0"]),
    "square": (partial(attacks.square, queries=120), EPS),
    "spsa": (partial(attacks.spsa, queries=320), EPS),
    "transfer": (partial(attacks.transfer, steps=10), ["l2"]),
}


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    """They would take most of the time here, and gradients find all that there is on a linear model."""
    for name in ("search_squares", "search_by_estimates"):
        search = getattr(ladder, name)
        monkeypatch.setattr(ladder, name, lambda problem, _, *more, run=search, **rest: run(problem, 32, *more, **rest))


def leads(net, images, labels, norm, eps):
    """How far ahead of the label each class can be brought. In L2 it holds only where [0, 1] is out of reach."""
    logits, weight = net(images).detach(), net[1].weight.detach()
    slopes = weight - weight[labels][:, None]
    room = torch.where(slopes > 0, 1 - images.flatten(1)[:, None], images.flatten(1)[:, None])
    if norm == "l2":
        gain = eps * slopes.norm(dim=2)
    elif norm == "l1":  # the dual of the linear programme, whose minimum is at one of the slopes
        prices = slopes.abs()[..., None]
        gain = (eps * prices[..., 0] + ((slopes.abs()[:, :, None] - prices).relu() * room[:, :, None]).sum(3)).amin(2)
    else:
        gain = (slopes.abs() * room).unflatten(2, (3, 16)).sum(2).topk(int(eps)).values.sum(2)
    return logits - logits.gather(1, labels[:, None]) + gain


def can_fall(net, images, labels, norm, share=1):
    return leads(net, images, labels, norm, EPS[norm] * (1 if norm == "l0" else share)).amax(1) > 0


def sturdy(classes, count=24):
    """A linear model that only some of the images can be fooled on, with 8-bit images."""
    net, images, _ = linear(classes, count)
    net[1].bias.data[0] += 0.3
    images = (images * 255).round() / 255
    return net, images, net(images).argmax(1)


@pytest.mark.parametrize(("name", "norm"), [(name, norm) for name, (_, norms) in ATTACKS.items() for norm in norms])
def test_each_attack_nears_the_optimum_within_the_budget(name, norm):
    net, images, labels = sturdy(2)
    attack, eps = partial(ATTACKS[name][0], net, norm=norm), EPS[norm]
    found = attack(images, labels, eps=eps)
    assert (measured(norm, found, images) <= eps).all() and found.min() >= 0 and found.max() <= 1
    assert (measured(norm, (found * 255).round() / 255, images) <= eps).all()
    fooled = net(found).argmax(1) != labels
    if name in ("square", "spsa"):
        assert fooled.sum() >= 0.5 * can_fall(net, images, labels, norm).sum()
    else:
        assert fooled[can_fall(net, images, labels, norm, 0.9)].all()
    assert 3 < fooled.sum() < 21
    assert attack(images[:1], labels[:1], eps=0).equal(images[:1])


@pytest.mark.parametrize("norm", EPS)
def test_one_step_is_exact_for_two_classes(norm):
    net, images, labels = linear(2)
    logits = net(attacks.fgsm(net, images, 1 - labels, eps=EPS[norm], norm=norm, targeted=True)).detach()
    expected = leads(net, images, labels, norm, EPS[norm]).gather(1, 1 - labels[:, None])[:, 0]
    torch.testing.assert_close((logits[:, 1] - logits[:, 0]) * (1 - 2 * labels), expected)


def test_l2_pgd_gives_the_images_of_torchattacks():
    net, images, labels = linear()
    ours = attacks.iterative_fgsm(net, images, labels, eps=0.15, norm="l2", step_size=0.04)
    torch.testing.assert_close(ours, torchattacks.PGDL2(net, 0.15, 0.04, 10, random_start=False)(images, labels))


@pytest.mark.parametrize("norm", EPS)
def test_the_ladder_is_exact(norm):
    net, images, labels = sturdy(4)
    result = attacks.evaluate(net, images, labels, eps=EPS[norm], norm=norm)
    assert result.robust.equal(~can_fall(net, images, labels, norm)) and 3 < result.robust.sum() < 21
    for points in (result.adversarial, (result.adversarial * 255).round() / 255):
        assert (measured(norm, points, images) <= EPS[norm]).all()
    assert result.notes == [] and result.summary()["norm"] == norm


@pytest.mark.parametrize(
    ("norm", "before", "note"),
    [
        ("l1", lambda x: torch.tensor(x.numpy()), "BPDA"),
        ("l0", lambda x: (x * 255).round() / 255, "rounding"),
        ("l2", lambda x: x + 1e-3 * torch.sin(7e4 * x), "BPDA"),
    ],
)
def test_the_ladder_sees_through_a_disguise(norm, before, note):
    net, images, labels = sturdy(2, count=12)
    torch.manual_seed(0)
    result = attacks.evaluate(Wrapped(net, before), images, labels, eps=EPS[norm], norm=norm)
    assert any(note in text for text in result.notes) and 0 < result.robust.sum() < 12
    assert not result.robust[can_fall(net, images, labels, norm, 0.8)].any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (partial(attacks.pgd, norm="L2"), "unknown norm 'L2'; choose from linf, l2, l1, l0"),
        (partial(attacks.pgd, norm="l0", eps=8 / 255), "whole number"),
        (partial(attacks.pgd, norm="l1", eps=torch.inf), "finite"),
        (partial(attacks.pgd, norm="l0", step_size=1), "no size"),
        (partial(attacks.apgd, norm="l0"), "apgd does not work in l0"),
        (partial(attacks.sparse_pgd, norm="l1"), "only in l0"),
        (partial(attacks.transfer, norm="l1"), "only in linf, l2"),
        *[
            (partial(one, norm="l2"), "only in linf")
            for one in (attacks.pgd_plus, attacks.carlini_wagner, attacks.cosmos)
        ],
        (partial(attacks.evaluate, norm="l0", attack="autoattack"), "autoattack does not work in l0"),
        (partial(attacks.evaluate, attack="pgd-20", steps=5), "fixed number of steps"),
        (partial(attacks.evaluate, attack="spsa", restarts=2), "no restarts"),
        (partial(attacks.evaluate, steps=0), "at least 1"),
        (partial(attacks.evaluate, targets=torch.tensor([0, 2])), "own labels"),
        (partial(attacks.evaluate, targets=torch.tensor([1, 10])), "10 is out of range"),
        (partial(attacks.evaluate, targets=torch.tensor([1])), "targets must have shape"),
        (partial(attacks.evaluate, targets=torch.tensor([1, 2]), attack="autoattack"), "no targets"),
    ],
)
def test_what_does_not_suit_is_explained(call, message):
    net, images, _ = linear(count=2)
    with pytest.raises(ValueError, match=message):
        call(net, images, torch.tensor([0, 0]), **{"eps": 1} | call.keywords)


def test_steps_and_restarts_reach_the_attack():
    net, images, labels = linear(count=3)
    passes = []
    for effort in ({"steps": 2}, {"steps": 7}, {"steps": 2, "restarts": 3}, {"steps": 7, "restarts": 3}):
        counted = Wrapped(net)
        assert attacks.evaluate(counted, images, labels, eps=1e-6, attack="pgd", **effort).robust.all()
        passes.append(len(counted.batches))
    assert (passes[1] - passes[0], passes[3] - passes[2]) == (5, 15)
    net, images, labels = linear(2, count=3)
    stages = attacks.evaluate(net, images, labels, eps=1e-6, norm="l2", steps=2, restarts=2).stages
    assert [stage.attacked for stage in stages if "2 steps, start" in stage.attack] == [3, 3]


@pytest.mark.parametrize("attack", ["ladder", "apgd"])
def test_with_targets_no_other_wrong_class_counts(attack):
    net, images, labels = sturdy(3)
    net[1].bias.data[2] -= 9
    labels = net(images).argmax(1)
    targets = torch.where(torch.arange(24) % 2 == 0, 2, 1 - labels)
    result = attacks.evaluate(net, images, labels, eps=EPS["l2"], norm="l2", targets=targets, attack=attack)
    falls = can_fall(net, images, labels, "l2")
    assert result.robust.equal(~falls | (targets == 2)) and falls[::2].any() and falls[1::2].any()
    assert result.robust.equal(net(result.adversarial).argmax(1) != targets)


def test_progress_belongs_to_its_norm_effort_and_targets(tmp_path):
    net, images, labels = sturdy(3)
    run = partial(attacks.evaluate, net, images, labels, eps=1, attack="pgd", resume=tmp_path / "state")
    first, again = (run(norm="l1", targets=(labels + 1) % 3) for _ in range(2))
    assert first.stages == again.stages  # with the very same seconds, so nothing ran
    for other in ({"norm": "l2"}, {"steps": 3}, {"targets": None}, {"targets": (labels + 2) % 3}):
        with pytest.raises(ValueError, match="another model, data or settings"):
            run(**{"norm": "l1", "targets": (labels + 1) % 3} | other)


def stored_case():
    """Whole numbers over powers of two, which every machine computes alike."""
    net = nn.Sequential(nn.Flatten(), nn.Linear(4, 2, bias=False)).eval()
    net[1].weight.data = torch.tensor([[1.0, -1, 2, 0], [0, 1, -1, 2]])
    images = (torch.arange(48.0) ** 2 % 23 / 64 + 0.25).view(12, 1, 2, 2)
    return net, images, net(images).argmax(1)


def test_progress_from_before_there_were_norms_is_taken_up(tmp_path):
    """Release 0.2 wrote the file, and was stopped at the start of its third rung."""
    path = shutil.copy(Path(__file__).with_name("progress-format-1.safetensors"), tmp_path)
    net, images, labels = stored_case()
    ran = []
    result = attacks.evaluate(net, images, labels, eps=0.03, resume=path, on_progress=lambda name, *_: ran.append(name))
    assert ran[0] == "best 2 rivals, 50 steps" and result.robust.equal(distances(net, images, labels) > 0.03)
