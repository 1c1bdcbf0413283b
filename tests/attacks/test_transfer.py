import pytest
import torch
from torch import nn

from advarena import attacks, models
from advarena.attacks.transferable import pace
from advarena.attacks.transferable.soft_gates import SoftGates
from advarena.attacks.transferable.views import Variety, random_view
from tests.nets import Wrapped, fashion, linear


@pytest.mark.parametrize(("seconds", "cold_start"), [(0, 0), (0.1, 0), (0.5, 0), (3, 0), (4, 0.8), (40, 0.8)])
def test_it_uses_its_time_and_no_more(monkeypatch, seconds, cold_start):
    """On a clock that only the model moves, so that a busy machine can't matter."""
    net, images, labels = linear(count=700)
    timed = Wrapped(net)

    def clock():
        return cold_start * bool(timed.batches) + sum(0.003 + size / 1000 for size in timed.batches)

    monkeypatch.setattr(pace, "monotonic", clock)
    adversarial = attacks.transfer(timed, images, labels, eps=0.2, seconds=seconds)
    assert seconds - max(0.5, 0.03 * seconds) <= clock() <= seconds
    assert adversarial.equal(images) == (seconds == 0)
    if seconds >= 3:
        assert (net(adversarial).argmax(1) != labels).all()


def test_it_transfers_better_than_iterative_fgsm():
    surrogates = [models.load(f"fashion/{name}-small") for name in ("standard", "madry")]
    victims, (images, labels) = [models.load(f"fashion/{name}") for name in ("standard", "madry")], fashion(300)
    ours, plain = (
        call(surrogates, images, labels, eps=16 / 255, steps=30) for call in (attacks.transfer, attacks.iterative_fgsm)
    )
    fooled = [sum((models.predict(net, tried) != labels).sum() for net in victims) for tried in (ours, plain)]
    assert fooled[0] > fooled[1]


@pytest.mark.parametrize("targeted", [False, True])
def test_photos_of_any_shape(targeted):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(inplace=True), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    images, labels = torch.rand(2, 3, 70, 90), torch.tensor([1, 2])
    adversarial = attacks.transfer(net, images, labels, eps=0.1, steps=15, targeted=targeted)
    change = (net(adversarial).log_softmax(1) - net(images).log_softmax(1))[[0, 1], labels]
    assert ((change > 0) == targeted).all()


def test_views():
    images, generator = torch.rand(4, 1, 60, 60), torch.Generator().manual_seed(0)
    same = random_view(images, (60, 60), Variety((1, 1), 0, 0, 0, 0, 0), generator)
    torch.testing.assert_close(same, images, atol=1e-4, rtol=0)

    ramp = torch.linspace(0, 1, 60).expand(8, 1, 60, 60)
    shuffled = random_view(ramp, (60, 60), Variety((1, 1), 0, 0, 0, 1, 0), generator).flatten(1)
    assert (shuffled - ramp.flatten(1)).abs().mean() > 0.1 and not shuffled[0].equal(shuffled[1])
    assert (shuffled.sort().values - ramp.flatten(1).sort().values).abs().mean() < 0.03  # moved, not lost


@pytest.mark.parametrize("relu", [torch.relu, nn.ReLU(inplace=True), torch.Tensor.relu_])
def test_soft_gates_change_the_gradient_alone(relu):
    x = torch.tensor([[-3.0, -1.0, 1.0, 3.0]], requires_grad=True)
    with SoftGates(4):
        y = relu(x * 1)
    assert y.tolist() == [[0, 0, 1, 3]]
    torch.testing.assert_close(torch.autograd.grad(y.sum(), x)[0], (2 * x.detach()).sigmoid())
