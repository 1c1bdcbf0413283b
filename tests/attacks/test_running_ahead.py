"""What attacks do on a GPU, as far as it can be seen without one. Reading a value on `meta` is an error."""

from functools import partial

import pytest
import torch

from advarena import attacks, defenses, models
from advarena.attacks import losses
from advarena.attacks.annealing import steps_for
from advarena.attacks.auto_pgd import AutoSparseSteps, AutoSteps
from advarena.attacks.best import Best
from advarena.attacks.fast_path.replay import padded_size
from advarena.attacks.loop import LOOK_EVERY, Ball, ascend
from advarena.attacks.moves import momentum_steps, sign_steps
from advarena.attacks.norms import NORMS
from advarena.attacks.problem import Problem
from advarena.attacks.victim import Victim
from advarena.models import hardware
from advarena.models.precision import true_fp32
from tests.nets import Wrapped, distances, linear

MOVES = {
    "sign": lambda images: sign_steps(0.01),
    "momentum": lambda images: momentum_steps(lambda step: 0.01, 0.9),
    "apgd": lambda images: AutoSteps(images, 0.1, 10),
}


@pytest.mark.parametrize("move", MOVES)
@pytest.mark.parametrize("loss", losses.LOSSES)
def test_no_step_before_a_look_reads_a_value(move, loss):
    net, images, labels = (part.to("meta") for part in linear())
    model = Wrapped(net)
    victim = Victim(model, images, 0, passes=10, fast=False)
    problem = Problem(victim, images, labels, 0.1, Ball.around(images, 0.1), False, None)
    with pytest.raises(RuntimeError, match="meta"):
        ascend(problem.probe(losses.named(loss)), MOVES[move](images), images, problem.ball, 99, Best(problem))
    assert model.batches == [len(images)] * LOOK_EVERY


@pytest.mark.parametrize("norm", ["l2", "l1", "l0", "l1-apgd"])
def test_nor_does_one_in_another_norm(norm):
    net, images, labels = (part.to("meta") for part in linear())
    model, ball = Wrapped(net), Ball.around(images, 2, NORMS[norm[:2]])
    problem = Problem(Victim(model, images, 0, passes=10, fast=False), images, labels, 2, ball, False, None)
    move = AutoSparseSteps(images, 2, 10) if "apgd" in norm else steps_for(problem, lambda step: 0.1, 0.5)
    with pytest.raises(RuntimeError, match="meta"):
        ascend(problem.probe(losses.margin), move, problem.random_start(), ball, 99, Best(problem))
    assert model.batches == [len(images)] * LOOK_EVERY


@pytest.mark.parametrize(
    "attack",
    [
        partial(attacks.pgd, stop_early=True, momentum=0.5),
        partial(attacks.apgd, steps=21),
        partial(attacks.carlini_wagner, steps=50, rounds=2),
    ],
)
def test_looking_seldom_finds_the_same_first_successes(monkeypatch, attack):
    net, images, labels = linear(2)
    expected = attack(net, images, labels, eps=0.02)
    monkeypatch.setattr(hardware, "runs_ahead", lambda device: True)
    torch.testing.assert_close(attack(net, images, labels, eps=0.02), expected)
    assert 5 < (net(expected).argmax(1) != labels).sum() < 32


def fitting(net, most):
    def before(images):
        if len(images) > most:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return images

    return Wrapped(net, before)


def test_batches_are_halved_until_they_fit():
    net, images, labels = linear(2, count=300)
    model = fitting(net, 20)
    assert models.predict(model, images).equal(labels) and model.batches[:7] == [256, 128, 64, 32, 16, 16, 16]
    torch.testing.assert_close(
        attacks.pgd(model, images, labels, eps=0.05), attacks.fgsm(net, images, labels, eps=0.05)
    )
    assert attacks.evaluate(model, images, labels, eps=0.02).robust.equal(distances(net, images, labels) > 0.02)
    assert defenses.smoothed_predict(model, images, sigma=1e-6, draws=20).equal(labels)


@pytest.mark.parametrize(
    "attack", [attacks.pgd, attacks.square, attacks.evaluate, partial(attacks.transfer, seconds=9)]
)
def test_running_out_on_one_image_is_an_error(attack):
    net, images, labels = linear()
    with pytest.raises(torch.OutOfMemoryError):
        attack(fitting(net, 0), images, labels, eps=0.1)


def test_running_out_in_a_backward_pass_is_not_taken_for_a_masked_gradient():
    def before(images):
        return fitting(lambda x: x, 0)(images) if images.requires_grad else images

    net, images, labels = linear()
    with pytest.raises(torch.OutOfMemoryError):
        attacks.evaluate(Wrapped(net, before), images, labels, eps=0.1)


def test_padding_leaves_few_sizes_and_little_waste():
    sizes = {count: padded_size(torch.empty(count, 3, 32, 32, device="meta")) for count in range(1, 1025)}
    assert sorted(set(sizes.values())) == [16, 32, 64, 96, 128, 192, 256, 384, 512, 768, 1024]
    assert all(count <= size <= max(64, 1.5 * count) for count, size in sizes.items())


def test_tf32_is_off_for_a_while():
    def switches():
        return torch.backends.cudnn.allow_tf32, torch.get_float32_matmul_precision()

    torch.set_float32_matmul_precision("high")
    try:
        with true_fp32(torch.device("cuda")):
            assert switches() == (False, "highest")
        assert switches() == (True, "high")
    finally:
        torch.set_float32_matmul_precision("highest")
