"""Randomised smoothing (Cohen et al. 2019): the class that a model most often gives under Gaussian noise."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
import torch
from scipy import special
from torch import Tensor, nn
from torch.nn import functional as F

from ..attacks.checks import check_counts, check_images
from ..attacks.victim import open_victim
from ..models import Classifier
from ..models.memory import halving, slices

ABSTAIN = -1


@dataclass(frozen=True)
class Certificates:
    """With probability 1 - alpha, no change of L2 size below an image's radius alters its smoothed class."""

    predicted: Tensor  # ABSTAIN where no class is surely the majority
    radius: Tensor  # 0 there

    def accuracy(self, labels: Tensor, radius: float = 0.0) -> float:
        """The share that is correct and certified that far. An abstention is an error."""
        return ((self.predicted == labels.cpu()) & (self.radius >= radius)).sum().item() / len(labels)


def certify(
    model: nn.Module,
    images: Tensor,
    *,
    sigma: float,
    draws: int = 10_000,
    selection_draws: int = 100,
    alpha: float = 0.001,
    seed: int = 0,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Certificates:
    check_counts(draws=draws, selection_draws=selection_draws)
    with _voting(model, images, sigma, alpha, seed) as votes:
        chosen = votes(images, selection_draws).argmax(1)
        hits = torch.zeros_like(chosen)
        group = max(1, 4096 // draws)
        for start in range(0, len(images), group):  # fresh draws, or the choice would bias the count
            rows = slice(start, start + group)
            hits[rows] = votes(images[rows], draws).gather(1, chosen[rows, None])[:, 0]
            on_progress(min(start + group, len(images)), len(images))
    lowest = torch.from_numpy(lowest_share(hits.numpy(), draws, alpha))
    is_sure = lowest >= 0.5
    return Certificates(chosen.where(is_sure, ABSTAIN), sigma * torch.special.ndtri(lowest).where(is_sure, 0))


def smoothed_predict(
    model: nn.Module, images: Tensor, *, sigma: float, draws: int = 100, alpha: float = 0.001, seed: int = 0
) -> Tensor:
    """The smoothed class, or ABSTAIN if a binomial test can't tell it from the runner-up. `alpha=1` never abstains."""
    check_counts(draws=draws)
    with _voting(model, images, sigma, alpha, seed) as votes:
        counts, classes = votes(images, draws).topk(2)
    p_values = np.minimum(1, 2 * special.bdtr(counts[:, 1].numpy(), counts.sum(1).numpy(), 0.5))
    return classes[:, 0].where(torch.from_numpy(p_values <= alpha), ABSTAIN).to(images.device)


def lowest_share(hits: np.ndarray, draws: int, alpha: float) -> np.ndarray:
    """The one-sided Clopper-Pearson bound."""
    bound: np.ndarray = special.betaincinv(np.maximum(hits, 1), draws - hits + 1, alpha)
    return np.where(hits > 0, bound, 0.0)


@contextmanager
def _voting(
    model: nn.Module, images: Tensor, sigma: float, alpha: float, seed: int
) -> Iterator[Callable[[Tensor, int], Tensor]]:
    """Yields a function that counts each class over noisy copies of each image. The noise is never clipped."""
    check_images(images)
    if not (len(images) and 0 < sigma < math.inf and 0 < alpha <= 1):
        raise ValueError(f"need some images, sigma above 0 and alpha in (0, 1], not {len(images)}, {sigma}, {alpha}")
    # In the model's own precision: a certificate for a rounded copy would not hold for the model.
    with open_victim(model, images, torch.zeros(1), passes=1, fast=False) as victim, torch.no_grad():
        generator = torch.Generator(victim.device).manual_seed(seed)

        def forward(images: Tensor) -> Tensor:
            # Channels last is far quicker on a CPU, but other people's models may flatten with view().
            return victim.exact(images if isinstance(model, Classifier) else images.contiguous())

        def votes(originals: Tensor, draws: int) -> Tensor:
            pixels = originals.to(victim.device).permute(0, 2, 3, 1).contiguous()

            def vote(copies: slice) -> tuple[Tensor, Tensor]:
                rows = torch.arange(copies.start, copies.stop, device=victim.device) // draws
                noisy = pixels.new_empty(len(rows), *pixels.shape[1:]).normal_(0, sigma, generator=generator)
                return rows, forward(noisy.add_(pixels[rows]).permute(0, 3, 1, 2))

            counts = None
            for rows, logits in halving(vote, slices(len(pixels) * draws, victim.batch_size)):
                counts = rows.new_zeros(len(pixels), logits.shape[1]) if counts is None else counts
                counts.index_add_(0, rows, F.one_hot(logits.argmax(1), logits.shape[1]))
            assert counts is not None
            return counts.cpu()

        yield votes
