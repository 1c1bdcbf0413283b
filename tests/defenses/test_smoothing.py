import numpy as np
import pytest
import torch
from scipy import stats
from torch import nn

from advarena import defenses
from advarena.defenses.smoothing import ABSTAIN, lowest_share


def half_space(distances):
    """Smoothing leaves a linear classifier as it is, so the true radius is the distance to its boundary."""
    net = nn.Sequential(nn.Flatten(), nn.Linear(4, 2))
    net[1].weight.data, net[1].bias.data = torch.tensor([[0.0] * 4, [0.5] * 4]), torch.tensor([0.0, -1.0])
    return net, (0.5 + torch.tensor(distances) / 2).view(-1, 1, 1, 1).repeat(1, 1, 2, 2)


def test_radii_come_close_to_the_true_distance_and_never_pass_it():
    distances = [-0.5, -0.2, 0.0, 0.1, 0.3, 0.6]
    result = defenses.certify(*half_space(distances), sigma=0.25)
    assert result.predicted.tolist() == [0, 0, ABSTAIN, 1, 1, 1]
    shortfall = torch.tensor(distances).abs() - result.radius
    assert (shortfall >= 0).all() and (shortfall < 0.05).all()
    labels = torch.tensor([0, 1, 1, 1, 1, 1])
    assert [result.accuracy(labels, radius) for radius in (0, 0.25, 0.7)] == [4 / 6, 3 / 6, 0]


@pytest.mark.parametrize(("draws", "ceiling"), [(10_000, 3.20), (100_000, 3.81)])
def test_a_unanimous_vote_gives_the_known_ceiling(draws, ceiling):
    result = defenses.certify(*half_space([1.0]), sigma=0.1, draws=draws)
    assert result.radius.item() == pytest.approx(0.1 * ceiling, abs=0.0005)


def test_the_bound_is_clopper_pearsons():
    expected = [stats.binomtest(hits, 50, alternative="greater").proportion_ci(0.999).low for hits in range(51)]
    assert lowest_share(np.arange(51), 50, 0.001) == pytest.approx(expected)


def test_prediction_abstains_on_a_tie_unless_told_not_to():
    net, images = half_space([-0.4, 0.0, 0.4])
    assert defenses.smoothed_predict(net, images, sigma=0.25).tolist() == [0, ABSTAIN, 1]
    assert ABSTAIN not in defenses.smoothed_predict(net, images, sigma=0.25, alpha=1)
    with pytest.raises(ValueError, match="sigma above 0"):
        defenses.certify(net, images, sigma=0)
