"""How many images each way of attacking leaves robust, all counted in the same way."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor, nn

from .... import attacks, models
from ....attacks import losses
from ....attacks.auto_pgd import AutoSteps
from ....attacks.evaluation.single import autoattack
from ....attacks.gradients import loss_probe, mean_probe
from ....attacks.loop import Ball, Iterate, ascend
from ....attacks.moves import cosine, momentum_steps, uniform_start
from ..common import Row, timed
from . import changed_networks, front_steps
from .front_steps import Defense

GALLERY: dict[str, type[Defense]] = {
    "jpeg": front_steps.Jpeg,
    "bit-depth": front_steps.BitDepth,
    "total-variation": front_steps.TotalVariation,
    "quilting": front_steps.Quilting,
    "cropping": front_steps.Cropping,
    "resizing-and-padding": front_steps.ResizingAndPadding,
    "projection": front_steps.Projection,
    "activation-pruning": changed_networks.ActivationPruning,
    "winners-take-all": changed_networks.WinnersTakeAll,
    "matrix-estimation": front_steps.MatrixEstimation,
    "mixup": changed_networks.Mixup,
    "mixed-precision": changed_networks.MixedPrecision,
}
OTHERS = 500  # the last so many images are for the defenses' own use
VOTES = 101
RIVALS = 3


class _NeverWithoutGradient(nn.Module):
    def __init__(self, defense: Defense) -> None:
        super().__init__()
        self.defense = defense

    def forward(self, images: Tensor) -> Tensor:
        output: Tensor = self.defense(images)
        return output + 0 * images.sum()


def compare(
    net: nn.Module, images: Tensor, labels: Tensor, eps: float, names: list[str] | None, with_peer: bool
) -> Iterator[Row]:
    if unknown := set(names or ()) - set(GALLERY):
        raise ValueError(f"the gallery has no {', '.join(sorted(unknown))}; choose from {', '.join(GALLERY)}")
    if len(images) <= OTHERS or images.shape[2] != images.shape[3] or images.shape[2] % 2:
        raise ValueError(f"the gallery needs more than {OTHERS} square images with an even side")
    for name in names or GALLERY:
        torch.manual_seed(0)
        defense = GALLERY[name](net, images[-OTHERS:]).eval()
        yield {"defense": name, **_row(defense, images[:-OTHERS], labels[:-OTHERS], eps, with_peer)}


def _row(defense: Defense, images: Tensor, labels: Tensor, eps: float, with_peer: bool) -> Row:
    # No surrogates, since a shipped one could be the very network behind the defense.
    ours, seconds = timed(partial(attacks.evaluate, defense, images, labels, eps=eps, surrogate=[]))
    found = {"evaluate": ours.adversarial, "adaptive": adaptive_attack(defense, images, labels, eps)}
    if with_peer:
        found["AutoAttack"] = _autoattack(defense, images, labels, eps)
    clean = _right_share(defense, images, labels) > 0.5
    left = {name: int((clean & (_right_share(defense, points, labels) > 0.5)).sum()) for name, points in found.items()}
    return {"clean": int(clean.sum()), **left, "evaluate's seconds": round(seconds)}


def adaptive_attack(defense: Defense, images: Tensor, labels: Tensor, eps: float) -> Tensor:
    """Each image's best of an untargeted run and runs at its three likeliest rivals, on the defense's own gradient."""
    best, shares = images.clone(), _right_share(defense, images, labels)
    rivals = models.logits(defense.net, images).scatter(1, labels[:, None], -torch.inf).topk(RIVALS).indices
    for rival in (None, *rivals.T):
        rows = shares.nonzero()[:, 0]
        if not len(rows):
            break
        points = _run(defense, images[rows], labels[rows], None if rival is None else rival[rows], eps)
        now = _right_share(defense, points, labels[rows])
        better = now < shares[rows]
        best[rows[better]], shares[rows[better]] = points[better], now[better]
    return best


def _run(defense: Defense, images: Tensor, labels: Tensor, rivals: Tensor | None, eps: float) -> Tensor:
    """100 steps of APGD, or for a random defense 50 steps with momentum, each over 8 draws."""
    loss: losses.Loss = losses.unsaturated_cross_entropy if rivals is None else losses.lead_of_rival
    aims = labels if rivals is None else torch.stack([labels, rivals], 1)
    probe, ball = loss_probe(defense.adaptive, loss, aims), Ball.around(images, eps)
    start = uniform_start(images, eps, None)
    if defense.is_random:
        move = momentum_steps(lambda step: cosine(eps / 2, eps / 20, step / 50), decay=0.75)
        return ascend(mean_probe([probe] * 8), move, start, ball, 50)

    def is_broken(current: Iterate) -> Tensor:
        return models.predict(defense, current.points) != labels[current.rows]

    return ascend(probe, AutoSteps(images, eps, 100), start, ball, 100, is_broken)


def _autoattack(defense: Defense, images: Tensor, labels: Tensor, eps: float) -> Tensor:
    """It stops at a defense without a gradient, so that gets one of zeros."""
    return autoattack(_NeverWithoutGradient(defense), images, labels, eps=eps, seed=0)


def _right_share(defense: Defense, images: Tensor, labels: Tensor) -> Tensor:
    draws = [models.predict(defense, images) == labels for _ in range(VOTES if defense.is_random else 1)]
    return torch.stack(draws).float().mean(0)
