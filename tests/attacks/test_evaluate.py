import pytest
import torch
from scipy.stats import binomtest

from advarena import attacks, models
from advarena.attacks.evaluation import ATTACKS, run
from advarena.attacks.evaluation.result import wilson_interval
from tests.nets import Wrapped, distances, fashion, linear

EPS = 0.02


def rippled(x):
    """Next to no change in value, and a gradient that is all noise."""
    return x + 1e-3 * torch.sin(1e5 * x)


@pytest.mark.parametrize("classes", [2, 3, 10, 12])
def test_a_linear_model_is_evaluated_exactly(classes):
    net, images, labels = linear(classes, count=60)
    labels[:3] = (labels[:3] + 1) % classes
    exact = distances(net, images, labels)
    eps = float(exact.quantile(0.5))
    result = attacks.evaluate(net, images, labels, eps=eps)
    assert result.robust.equal(exact > eps) and result.clean.tolist() == [False] * 3 + [True] * 57
    assert result.robust.equal(net(result.adversarial).argmax(1) == labels)
    assert (result.adversarial - images).abs().max() <= eps and result.notes == []


@pytest.mark.parametrize(
    ("disguise", "note"),
    [
        ({"after": lambda z: z * 1000}, "saturates"),
        ({"after": lambda z: z.softmax(1)}, "probabilities"),
        ({"after": lambda z: (z * 1e4).softmax(1)}, "probabilities"),
        ({"before": lambda x: (x * 4096).round() / 4096}, "rounding"),
        ({"before": torch.Tensor.detach}, "BPDA"),
        ({"before": lambda x: torch.tensor(x.numpy())}, "BPDA"),
        ({"before": rippled}, "BPDA"),
        ({"before": lambda x: x + 1e-3 * torch.randn_like(x)}, "random"),
    ],
)
def test_a_disguise_is_named_and_seen_through(disguise, note):
    net, images, labels = linear(3)
    exact = distances(net, images, labels)
    result = attacks.evaluate(Wrapped(net, **disguise), images, labels, eps=EPS)
    assert any(note in text for text in result.notes)
    assert not result.robust[exact < 0.8 * EPS].any() and result.robust[exact > 1.2 * EPS].all()
    assert 5 < result.robust.sum() < 27


def test_a_lucky_draw_is_no_success():
    net, images, labels = linear(2)
    torch.manual_seed(0)
    flaky = Wrapped(net, after=lambda z: z * torch.where(torch.rand(len(z), 1) < 0.1, -1, 1))
    assert attacks.evaluate(flaky, images, labels, eps=1e-5).robust.all()


def test_a_broken_image_costs_no_more_work():
    net, images, labels = linear()
    counted = Wrapped(net)
    assert not attacks.evaluate(counted, images, labels, eps=0.2).robust.any()
    assert sum(counted.batches) < 15 * len(images)


def test_all_wrong_from_the_start():
    net, images, labels = linear()
    result = attacks.evaluate(net, images, (labels + 1) % 10, eps=EPS)
    assert (result.clean_accuracy, result.robust_accuracy, result.stages) == (0, 0, [])
    assert result.adversarial.equal(images)


@pytest.mark.parametrize("name", [name for name in ATTACKS if name != "sparse-pgd"])
def test_each_named_attack(name):
    net, images, labels = linear(count=12)
    state = torch.get_rng_state()
    result = attacks.evaluate(net, images, labels, eps=0.012, attack=name)
    assert result.robust[distances(net, images, labels) > 0.012].all() and not result.robust.all()
    assert result.robust.equal(net(result.adversarial).argmax(1) == labels) and torch.get_rng_state().equal(state)


@pytest.mark.parametrize("stop_at", [2, 5, 7])
def test_a_resumed_evaluation_ends_like_an_undisturbed_one(tmp_path, monkeypatch, stop_at):
    monkeypatch.setattr(run, "SAVE_SECONDS", 0)
    net, images, labels = linear(3, count=400)
    calls = []

    def interrupt(*progress):
        calls.append(progress)
        if len(calls) == stop_at:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        attacks.evaluate(net, images, labels, eps=EPS, resume=tmp_path / "state", on_progress=interrupt)
    resumed = attacks.evaluate(net, images, labels, eps=EPS, resume=tmp_path / "state", on_progress=interrupt)
    assert calls[stop_at] == calls[stop_at - 1]
    assert resumed.adversarial.equal(attacks.evaluate(net, images, labels, eps=EPS).adversarial)


def test_it_is_no_weaker_than_its_parts_on_a_real_model():
    net, (images, labels) = models.load("fashion/madry-small"), fashion(100)
    ladder, *others = (
        attacks.evaluate(net, images, labels, eps=0.1, attack=name) for name in ("ladder", "pgd+", "apgd")
    )
    assert all(ladder.robust.sum() <= other.robust.sum() for other in others)


@pytest.mark.parametrize("count", [0, 7, 50])
def test_intervals(count):
    assert wilson_interval(count, 50) == pytest.approx(binomtest(count, 50).proportion_ci(method="wilson"))


@pytest.mark.parametrize("classes", [2, 3, 5])
def test_autoattack_takes_few_classes(classes, monkeypatch):
    monkeypatch.setattr("pyautoattack.square.SquareAttack.perturb", lambda self, images, labels: images)  # it is slow
    net, images, labels = linear(classes, count=8)
    exact = distances(net, images, labels)
    eps = float(exact.quantile(0.5))
    assert attacks.evaluate(net, images, labels, eps=eps, attack="autoattack").robust.equal(exact > eps)


@pytest.mark.parametrize("name", ["apgd", "pgd_plus", "square", "carlini_wagner"])
def test_a_success_on_8_bit_images_survives_being_saved(name):
    net, images, _ = linear(3, count=200)
    images = (images * 255).round() / 255
    labels, options = net(images).argmax(1), {"pgd_plus": {"step_size": 0.0004}, "carlini_wagner": {"steps": 100}}
    found = getattr(attacks, name)(net, images, labels, eps=6 / 255, **options.get(name, {}))
    fooled, still = (net(points).argmax(1) != labels for points in (found, (found * 255).round() / 255))
    assert fooled.sum() > 50 and still[fooled].all()


def test_progress_is_refused_by_a_model_that_does_otherwise_with_the_same_weights(tmp_path):
    net, images, labels = linear(3)
    attacks.evaluate(Wrapped(net), images, labels, eps=EPS, attack="fgsm", resume=tmp_path / "state")
    with pytest.raises(ValueError, match="another model"):
        attacks.evaluate(Wrapped(net, torch.square), images, labels, eps=EPS, attack="fgsm", resume=tmp_path / "state")
