"""The best point so far for each image."""

import torch
from torch import Tensor

from ..loop import per_image


class Record:
    """Keeps the points with the lowest score. An image has its starting point and a score of infinity until then."""

    def __init__(self, points: Tensor, scores: Tensor | None = None) -> None:
        self.points, self.scores = points, points.new_full((len(points),), torch.inf) if scores is None else scores

    def offer(self, points: Tensor, scores: Tensor) -> None:
        is_lower = scores < self.scores
        self.points = torch.where(per_image(is_lower), points, self.points)
        self.scores = torch.where(is_lower, scores, self.scores)
