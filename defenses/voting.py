"""An ensemble that distrusts the answer of a much-attacked model. It needs NumPy alone, so any framework can vote."""

from typing import Any

import numpy as np


def detector_vote(member_probabilities: Any, detector_labels: Any) -> Any:
    """The rule of the 2017 "cosmos" defense: [members, N, classes], [N] -> [N], as a tensor if given one.

    The answer is the top class of the members' mean. The detector is a plain model that attacks usually fool, so
    when it gives that same class and no majority of the members does, the runner-up is the answer instead.
    """
    probabilities, detector = (
        np.asarray(values.detach().cpu().double() if hasattr(values, "detach") else values)
        for values in (member_probabilities, detector_labels)
    )
    if probabilities.ndim != 3 or probabilities.shape[0] < 1 or probabilities.shape[2] < 2:
        raise ValueError(f"expected probabilities of shape [members, N, classes], not {list(probabilities.shape)}")
    if detector.shape != probabilities.shape[1:2]:
        raise ValueError(f"expected {probabilities.shape[1]} detector labels, not shape {list(detector.shape)}")
    mean = probabilities.mean(0)
    top = mean.argmax(1)
    mean[np.arange(len(top)), top] = -np.inf
    has_majority = 2 * (probabilities.argmax(2) == top).sum(0) > len(probabilities)
    answers = np.where((top == detector) & ~has_majority, mean.argmax(1), top)
    if hasattr(member_probabilities, "detach"):
        return member_probabilities.new_empty(0).long().new_tensor(answers)
    return answers
