"""An ensemble that distrusts the answer of a much-attacked model."""

import torch
from torch import Tensor


def detector_vote(member_probabilities: Tensor, detector_labels: Tensor) -> Tensor:
    """The rule of the 2017 "cosmos" defense: [members, N, classes], [N] -> [N].

    The answer is the top class of the members' mean. The detector is a plain model that attacks usually fool, so
    when it gives that same class and no majority of the members does, the runner-up is the answer instead.
    """
    probabilities, detector = torch.as_tensor(member_probabilities), torch.as_tensor(detector_labels)
    if probabilities.ndim != 3 or probabilities.shape[0] < 1 or probabilities.shape[2] < 2:
        raise ValueError(f"expected probabilities of shape [members, N, classes], not {list(probabilities.shape)}")
    if detector.shape != probabilities.shape[1:2]:
        raise ValueError(f"expected {probabilities.shape[1]} detector labels, not shape {list(detector.shape)}")
    ranked = probabilities.mean(0).argsort(dim=1, descending=True, stable=True)
    top, runner_up = ranked[:, 0], ranked[:, 1]
    has_majority = 2 * (probabilities.argmax(2) == top).sum(0) > len(probabilities)
    return torch.where((top == detector.to(top.device)) & ~has_majority, runner_up, top)
