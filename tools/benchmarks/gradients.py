"""PGD and momentum attacks against torchattacks."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from statistics import geometric_mean, median
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ... import attacks, models
from ...models.hardware import best_device
from .common import Row, matches, timed, torchattacks

STEPS = 10
LEAST_SECONDS = 2.0  # short cases are repeated, taking turns, until the peer has run this long
# Larger batches would take the peer many minutes on two cores.
CASES = {
    "fashion/standard": (8, (1, 16, 256)),
    "wrn-28-10": (1, (1, 16)),
    "timm:resnet50.a1_in1k": (1, (1, 16)),
    "imagenet/inception_v4": (1, (1, 16)),
}


def compare(photos: Tensor, fashion: Tensor) -> Iterator[Row]:
    """`photos` are ImageNet-like. WRN-28-10 has random weights, which take as long as trained ones."""

    def rows() -> Iterator[Row]:
        torch.manual_seed(0)
        for name, (levels, batch_sizes) in CASES.items():
            model = models.build(name).eval() if name in models.ARCHITECTURES else models.load(name)
            size = tuple(model.spec.size)
            pool = fashion if name.startswith("fashion") else F.interpolate(photos, size, mode="area")
            # A small budget, so that success is not certain and the rates can differ.
            yield from races(name, model, pool, levels / 255, batch_sizes, LEAST_SECONDS)

    return with_mean(rows())


def with_mean(rows: Iterable[Row]) -> Iterator[Row]:
    ratios: list[Any] = []
    for row in rows:
        ratios.append(row["speed-up"])
        yield row
    yield {"model": "geometric mean", "speed-up": round(geometric_mean(ratios), 2)}


def races(
    name: str, model: nn.Module, pool: Tensor, eps: float, batch_sizes: Iterable[int], seconds: float
) -> Iterator[Row]:
    """Both sides get the model and the images on the best device."""
    peer, model, settings = torchattacks(), model.to(best_device()), {"eps": eps, "steps": STEPS}
    pairs = {"PGD": (attacks.pgd, peer.PGD, eps / 4), "momentum": (attacks.momentum_fgsm, peer.MIFGSM, eps / STEPS)}
    for size in batch_sizes:
        images = pool[torch.arange(size) % len(pool)].clamp(0, 1).contiguous().to(best_device())
        labels = models.predict(model, images)
        for attack, (ours, theirs, step) in pairs.items():
            sides = [
                partial(ours, model, step_size=step, **settings),  # type: ignore[arg-type]
                theirs(model, alpha=step, **settings),
            ]
            (our_seconds, our_fooled), (peer_seconds, peer_fooled) = _race(sides, model, images, labels, seconds)
            yield {
                "model": name,
                "attack": attack,
                "batch": size,
                "seconds": round(our_seconds, 4),
                "peer seconds": round(peer_seconds, 4),
                "speed-up": round(peer_seconds / our_seconds, 2),
                "fooled": our_fooled,
                "peer fooled": peer_fooled,
            }


def _race(
    sides: list[Callable[[Tensor, Tensor], Tensor]], model: nn.Module, images: Tensor, labels: Tensor, seconds: float
) -> list[tuple[float, int]]:
    """Each side's median time and how many images it fooled."""
    times: list[list[float]] = [[] for _ in sides]
    if images.is_cuda:  # cuDNN plans each new shape once
        for side in sides:
            side(images, labels)
    while sum(times[-1]) < seconds or ((len(images) == 1 or images.is_cuda) and len(times[-1]) < 3):
        results = [timed(partial(side, images, labels)) for side in sides]
        for record, (_, taken) in zip(times, results, strict=True):
            record.append(taken)
    fooled = [len(images) - matches(model, adversarial, labels) for adversarial, _ in results]
    return list(zip(map(median, times), fooled, strict=True))
