import pytest
import torch

from advarena.defenses import detector_vote

FOR, AGAINST = [0.0, 0.1, 0.9], [0.0, 0.55, 0.45]


@pytest.mark.parametrize(
    ("votes_for", "members", "detector", "answer"),
    [(3, 7, 2, 1), (4, 7, 2, 2), (3, 7, 1, 2), (3, 7, 0, 2), (2, 4, 2, 1), (3, 4, 2, 2), (1, 1, 2, 2)],
)
def test_the_runner_up_wins_when_the_detector_agrees_and_no_majority_does(votes_for, members, detector, answer):
    probabilities = torch.tensor([[FOR]] * votes_for + [[AGAINST]] * (members - votes_for))
    assert detector_vote(probabilities, torch.tensor([detector])).tolist() == [answer]


def test_wrong_shapes_are_refused():
    with pytest.raises(ValueError, match="2 detector labels"):
        detector_vote(torch.ones(3, 2, 4), torch.zeros(3))
