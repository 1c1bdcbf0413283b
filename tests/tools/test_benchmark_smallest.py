"""The benchmark of `smallest`, with stand-ins for its peers."""

import json
import math
import sys

import pytest
import torch
from typer.testing import CliRunner

from advarena import attacks
from advarena.harness.common.errors import ArenaError
from advarena.tools.benchmarks import smallest
from advarena.tools.cli.app import app
from tests.nets import linear


def test_optimality_is_the_share_of_the_best_area():
    least = torch.tensor([1, 2, 4, math.inf])
    assert smallest.optimality(least, least) == 1
    assert smallest.optimality(torch.tensor([2, math.inf, 5, math.inf]), least) == pytest.approx(2 / (3 + 2))


def test_a_side_that_goes_over_its_passes_is_stopped():
    net, images, labels = linear(count=4)
    attacks.pgd(smallest.Metered(net, 4 * 10), images, labels, eps=0.1, steps=5)
    with pytest.raises(ArenaError, match="went over its 39 passes"):
        attacks.pgd(smallest.Metered(net, 4 * 10 - 1), images, labels, eps=0.1, steps=5)


def test_l0_is_counted_in_channel_values_for_every_side(monkeypatch):
    def blacken(model, images, labels):
        return torch.zeros_like(images)

    monkeypatch.setattr(smallest, "_adv_lib", lambda norm, passes: {"black": blacken})
    net, images, _ = linear(2, count=8)
    labels = 1 - net(images * 0).argmax(1)
    ours, peer = smallest.compare(net, images, labels, "l0", 100, ["adv-lib"])
    assert ours["images"] == (net(images).argmax(1) == labels).sum()
    assert ours["median"] < 16 and peer["median"] == 48


def test_the_command_reports_both_sides(monkeypatch):
    monkeypatch.setattr(smallest, "_foolbox", lambda norm, passes: {"idle": lambda model, images, labels: images})
    command = "benchmark smallest fashion/standard-small fashion --images 4 --passes 100 --peer foolbox --json"
    ours, peer = json.loads(CliRunner().invoke(app, command.split(), catch_exceptions=False).stdout)
    assert (ours["attack"], ours["optimality"], ours["unbroken"], ours["passes"]) == ("smallest", 1, 0, 99)
    assert (peer["attack"], peer["optimality"], peer["unbroken"]) == ("foolbox idle", 0, peer["images"])


def test_a_missing_peer_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "foolbox", None)
    with pytest.raises(ArenaError, match="pip install foolbox"):
        next(smallest.compare(*linear(count=4), "l2", 100, ["foolbox"]))
