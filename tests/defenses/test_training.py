import csv
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import torch

from advarena import attacks, defenses, models
from advarena.defenses import Recipe
from advarena.defenses.training import loop
from advarena.defenses.training.validation import Epoch, accuracies, has_collapsed, is_best
from tests.nets import bright_halves, fashion, linear


def same_weights(first, second):
    return all(a.equal(b) for a, b in zip(first.state_dict().values(), second.state_dict().values(), strict=True))


def test_training_is_seeded_and_leaves_the_callers_random_state():
    recipe, state = Recipe("madry", epochs=2, steps=2, shift=1), torch.get_rng_state()
    first, again, other = (
        defenses.train(*bright_halves(16), 2, one) for one in (recipe, recipe, replace(recipe, seed=1))
    )
    assert same_weights(first, again) and not same_weights(first, other) and torch.get_rng_state().equal(state)


@pytest.mark.parametrize(("method", "is_robust"), [("standard", False), ("madry", True), ("trades", True)])
def test_robust_methods_give_up_a_fragile_cue(method, is_robust):
    """Every pixel gives the label away by 6 levels, and one corner does so robustly, nine times in ten."""
    generator = np.random.default_rng(0)
    labels = np.arange(900) % 2
    images = (128 + 6 * (2 * labels - 1))[:, None, None, None] + generator.integers(-3, 4, (900, 8, 8, 1))
    images[:, 0, 0, 0] = 255 * (labels ^ (generator.random(900) < 0.1))
    images = images.astype(np.uint8)
    recipe = Recipe(method, "fast-mnist", epochs=12, batch_size=50, optimiser="adam", lr=0.003, eps=0.06, steps=3)
    net = defenses.train(images[:600], labels[:600], 2, recipe)
    result = attacks.evaluate(
        net, torch.tensor(images[600:]).permute(0, 3, 1, 2) / 255, torch.tensor(labels[600:]), eps=0.06, attack="pgd-20"
    )
    assert (result.robust.float().mean() > 0.8) == is_robust


class Killed(BaseException):
    pass


@pytest.mark.parametrize("optimiser", ["nesterov", "muon"])
def test_a_resumed_run_ends_exactly_as_an_undisturbed_one(tmp_path, optimiser):
    recipe = Recipe(
        "fast-fgsm", epochs=3, batch_size=16, optimiser=optimiser, average=1.0, attack_start="previous", shift=1
    )
    data, steps = (*bright_halves(80), 2, recipe), []

    def die(done, total, loss):
        if done == 7:
            raise Killed

    whole = defenses.train(*data, folder=tmp_path / "whole")
    with pytest.raises(Killed):
        defenses.train(*data, folder=tmp_path / "cut", on_step=die)
    resumed = defenses.train(*data, folder=tmp_path / "cut", on_step=lambda done, total, loss: steps.append(done))
    assert steps == list(range(5, 13)) and same_weights(whole, resumed)
    assert len({(tmp_path / run / "last.safetensors").read_bytes() for run in ("whole", "cut")}) == 1

    with pytest.raises(ValueError, match=r"another run \(epochs was 3\)"):
        defenses.train(*data[:3], replace(recipe, epochs=4), folder=tmp_path / "cut")
    with pytest.raises(ValueError, match="images or labels differ"):
        defenses.train(data[0], 1 - data[1], *data[2:], folder=tmp_path / "cut")


def test_a_run_that_was_stopped_in_format_1_goes_on(tmp_path):
    """The file is the state of this run after one epoch, written before a recipe had a norm."""
    shutil.copy(Path(__file__).with_name("released") / "trades-format-1.pt", tmp_path / "state.pt")
    images, epochs = (np.arange(40 * 16) * 37 % 256).astype(np.uint8).reshape(40, 4, 4, 1), []
    recipe = Recipe("trades", "fast-mnist", epochs=2, batch_size=8, steps=2, shift=1, held_out=0, precision="fp32")
    data = (images, np.arange(40) % 2, 2)
    with pytest.raises(ValueError, match=r"another run \(awp was 0.0\)"):
        defenses.train(*data, replace(recipe, awp=0.01), folder=tmp_path)
    resumed = defenses.train(*data, recipe, folder=tmp_path, on_epoch=epochs.append)
    assert [epoch.epoch for epoch in epochs] == [2]
    torch.testing.assert_close(resumed.state_dict(), defenses.train(*data, recipe).state_dict(), atol=1e-3, rtol=0)


def test_held_out_images_are_attacked_in_the_recipes_norm():
    net, images, labels = linear(classes=2, count=200)
    pixels = (images * 255).round()
    logits, weight = net(pixels / 255).detach(), net[1].weight.detach()
    margins = (logits[:, 1] - logits[:, 0]) * (2 * labels - 1)
    exact = (margins / (weight[1] - weight[0]).norm() > 0.1).float().mean().item()
    robust = accuracies(net, pixels, labels, Recipe("madry", norm="l2", eps=0.1))[1]
    assert 0.2 < exact < 0.8 and robust == pytest.approx(exact, abs=0.02)


def test_the_shipped_l2_model_holds_where_a_plain_one_falls():
    images, labels = fashion(40)
    plain, trained = (
        attacks.evaluate(models.load(name), images, labels, eps=0.5, norm="l2", attack="pgd").robust_accuracy
        for name in ("fashion/standard-small", "fashion/l2")
    )
    assert plain < 0.55 and trained > 0.75


def scripted(monkeypatch, *robust):
    """Held-out scores that are given, and the weights that earned each."""
    scores, seen = iter(robust), []

    def given(model, *_):
        seen.append(next(model.parameters()).detach().clone())
        return 0.9, next(scores)

    monkeypatch.setattr(loop, "accuracies", given)
    return seen


def test_the_best_epoch_is_returned_and_kept_beside_the_last(tmp_path, monkeypatch):
    seen = scripted(monkeypatch, 0.3, 0.5, 0.4)
    net = defenses.train(*bright_halves(100), 2, Recipe("fast-fgsm", epochs=3), folder=tmp_path)
    kept = [net, *(models.load(tmp_path / f"{name}.safetensors") for name in ("best", "last"))]
    assert all(next(model.parameters()).equal(seen[epoch]) for model, epoch in zip(kept, (1, 1, 2), strict=True))
    with (tmp_path / "log.csv").open() as log:
        assert [row["robust"] for row in csv.DictReader(log)] == ["0.3", "0.5", "0.4"]
    assert len(ElementTree.parse(tmp_path / "curve.svg").findall("{*}polyline")) == 2


def test_catastrophic_overfitting_is_rolled_back_and_the_attack_strengthened(monkeypatch):
    data, epochs = (*bright_halves(3000), 2), []
    recipe = Recipe("fast-fgsm", "fast-mnist", epochs=3, epoch_size=128, lr=0.01, lr_schedule="constant")
    seen = scripted(monkeypatch, 0.75, 0.02, 0.76, 0.77)
    with pytest.warns(UserWarning, match="Catastrophic overfitting in epoch 2"):
        defenses.train(*data, recipe, on_epoch=epochs.append)
    assert [(epoch.steps, epoch.robust) for epoch in epochs] == [(1, 0.75), (2, 0.76), (2, 0.77)]
    assert (seen[2] - seen[1]).norm() < (seen[2] - seen[0]).norm()  # it set out from the first epoch again

    seen, warnings = scripted(monkeypatch, 0.75, 0, 0, 0, 0), []
    net = defenses.train(*data, recipe, warn=warnings.append)
    assert "Stopping" in warnings[-1] and next(net.parameters()).equal(seen[0])


def test_a_network_that_always_guesses_one_class_is_neither_best_nor_a_reason_to_roll_back():
    labels, (guessing, learning) = torch.arange(1000) % 2, (Epoch(1, 0, 0, 1, 0, *s) for s in ((0.5, 0.5), (0.9, 0.1)))
    assert is_best(learning, [guessing], labels, Recipe()) and not has_collapsed(
        learning, [guessing], labels, Recipe("madry")
    )


def test_the_best_epoch_of_gairat_is_never_its_burn_in():
    labels, burn_in, weighted = torch.arange(1000) % 2, Epoch(1, 0, 0, 1, 0, 0.9, 0.8), Epoch(2, 0, 0, 1, 0, 0.9, 0.7)
    verdicts = [is_best(weighted, [burn_in], labels, Recipe(method, begin_epoch=2)) for method in ("gairat", "madry")]
    assert verdicts == [True, False]


def test_two_processes_take_the_steps_that_one_takes(tmp_path):
    images, labels = bright_halves(200)
    np.savez(tmp_path / "data.npz", images=images, labels=labels)
    # No batch norm and no random start, so that splitting a batch changes only the rounding.
    options = "--method madry --architecture fast-mnist --attack-start zero --steps 2 --precision fp32"
    options += " --epochs 2 --batch-size 20"
    train = ["-m", "advarena.tools", "train", "data.npz", *options.split(), "--lr", "0.02", "--out"]
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    for command in ([*train, "one.safetensors"], [*launcher, *train, "two.safetensors"]):
        environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "GLOO_SOCKET_IFNAME": "lo"}
        done = subprocess.run(
            [sys.executable, *command], cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0 and done.stderr.count("epoch 2:") == 1, done.stderr
    one, two = (models.load(tmp_path / f"{name}.run" / "last.safetensors").state_dict() for name in ("one", "two"))
    torch.testing.assert_close(one, two, atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("labels", "recipe", "cause"),
    [
        ([1, 2], Recipe(), "from 0 to 1, not 1 to 2"),
        ([0, 1], Recipe("rst"), "needs extra"),
        ([0, 1], Recipe(architecture="fast-mnist", lr=1e9), "diverged"),
    ],
)
def test_refusals(labels, recipe, cause):
    with pytest.raises(ValueError, match=cause):
        defenses.train(bright_halves(2)[0], np.array(labels), 2, recipe)
