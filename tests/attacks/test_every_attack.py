"""What all attacks promise. Most of these are bugs that other libraries have shipped."""

import copy
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from advarena import attacks, models
from advarena.attacks.loop import Ball
from tests.nets import Wrapped, linear

ATTACKS = {
    "fgsm": attacks.fgsm,
    "iterative": attacks.iterative_fgsm,
    "momentum": attacks.momentum_fgsm,
    "pgd": partial(attacks.pgd, restarts=2),
    "pgd-20": attacks.pgd20,
    "pgd+": attacks.pgd_plus,
    "margin": attacks.margin_pgd,
    "apgd": partial(attacks.apgd, steps=20),
    "apgd-dlr": partial(attacks.apgd, steps=20, loss="dlr"),
    "square": partial(attacks.square, queries=150),
    "spsa": partial(attacks.spsa, queries=320),
    "carlini-wagner": partial(attacks.carlini_wagner, steps=60, rounds=4),
    "cosmos": attacks.cosmos,
    "transfer": partial(attacks.transfer, steps=15),
}


@pytest.fixture(params=ATTACKS)
def attack(request):
    return ATTACKS[request.param]


@pytest.mark.parametrize("count", [0, 1, 7])
@pytest.mark.parametrize("eps", [0, 0.03])
def test_the_result_is_within_budget_and_range(attack, count, eps):
    net, images, labels = linear(count=count)
    images[:, 0] = images[:, 0].round()
    adversarial = attack(net, images, labels, eps=eps)
    assert adversarial.shape == images.shape and not adversarial.requires_grad
    assert ((adversarial - images).abs() <= eps).all() and ((adversarial >= 0) & (adversarial <= 1)).all()


@pytest.mark.parametrize("classes", [2, 3, 4, 10])
def test_it_fools_the_model_and_reaches_a_target(attack, classes):
    net, images, labels = linear(classes, count=8)
    assert (net(attack(net, images, labels, eps=0.2)).argmax(1) != labels).all()
    targets = (labels + 1) % classes
    assert (net(attack(net, images, targets, eps=0.2, targeted=True)).argmax(1) == targets).sum() >= 7


@pytest.mark.parametrize(
    "after", [lambda logits: logits * 1000, lambda logits: logits - 100], ids=["scaled", "shifted"]
)
def test_large_or_negative_logits_do_not_stop_it(attack, after):
    net, images, labels = linear(count=8)
    assert (net(attack(Wrapped(net, after=after), images, labels, eps=0.2)).argmax(1) != labels).all()


def test_the_model_the_inputs_and_the_random_state_are_left_alone(attack):
    net = models.build(models.Spec("convnet-16", size=(40, 40))).train()
    net.network[1].eval()
    net.network[0].weight.requires_grad_(False)
    images, labels = torch.rand(4, 3, 40, 40), torch.arange(4)

    def state():
        flags = [module.training for module in net.modules()]
        parameters = [(id(p), p.requires_grad, p.grad is None, p.dtype, p.stride()) for p in net.parameters()]
        return flags, parameters, copy.deepcopy([*net.state_dict().values(), images, labels, torch.get_rng_state()])

    before = state()
    attack(net, images, labels, eps=0.1)
    after = state()
    assert before[:2] == after[:2] and all(map(torch.equal, before[2], after[2], strict=True))


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_it_works_where_gradients_are_off_and_repeats_exactly(attack, context):
    net, images, labels = linear(count=4)
    expected = attack(net, images, labels, eps=0.1)
    with context():
        assert attack(net, images.clone(), labels.clone(), eps=0.1).equal(expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_the_callers_dtype_comes_back_within_budget(attack, dtype):
    net, images, labels = linear(count=4)
    images = images.to(dtype)
    adversarial = attack(net.to(dtype), images, labels.int(), eps=0.013)
    assert adversarial.dtype == dtype and (adversarial.double() - images.double()).abs().max() <= 0.013


@pytest.mark.parametrize("before", [lambda x: x * 0, lambda x: x + (x - x).sqrt()], ids=["zero", "nan"])
def test_useless_gradients_give_a_valid_image(attack, before):
    net, images, labels = linear(count=4)
    assert (attack(Wrapped(net, before), images, labels, eps=0.1) - images).abs().max() <= 0.1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, y: (x * 255, y), r"must be in \[0, 1\]"),
        (lambda x, y: (x - 0.5, y), "normalise inside"),
        (lambda x, y: (x * torch.nan, y), r"must be in \[0, 1\]"),
        (lambda x, y: ((x * 255).byte(), y), "divide"),
        (lambda x, y: (x[0], y), r"\[N, C, H, W\]"),
        (lambda x, y: (torch.rand(4, 8, 8, 3), y), "channels-last"),
        (lambda x, y: (x, y[:2]), "one per image"),
        (lambda x, y: (x, y.float()), "integers"),
        (lambda x, y: (x, y * 0 + 10), "label 10 is out of range"),
        (lambda x, y: (x, y * 0 - 1), "label -1 is out of range"),
    ],
)
@pytest.mark.parametrize("call", [attacks.pgd, attacks.square, attacks.transfer, attacks.evaluate])
def test_bad_input_is_explained(call, change, message):
    net, images, labels = linear(count=4)
    with pytest.raises(ValueError, match=message):
        call(net, *change(images, labels), eps=0.1)


def test_modes_come_back_after_an_error():
    net = nn.Sequential(nn.Dropout(), linear()[0]).train()
    with pytest.raises(ValueError, match="out of range"):
        attacks.pgd(net, torch.rand(1, 3, 4, 4), torch.tensor([99]), eps=0.1)
    assert all(module.training for module in net.modules())


@given(st.floats(0, 1), st.floats(0, 1), st.sampled_from([torch.float16, torch.bfloat16, torch.float32]))
def test_the_balls_bounds_are_exact_in_any_dtype(pixel, eps, dtype):
    image = torch.tensor([pixel], dtype=dtype)
    ball = Ball.around(image, eps)
    assert 0 <= ball.low.item() <= image.item() <= ball.high.item() <= 1
    assert max(image.item() - ball.low.item(), ball.high.item() - image.item()) <= eps
