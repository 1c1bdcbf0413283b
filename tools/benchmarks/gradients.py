"""PGD and momentum attacks against torchattacks."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import geometric_mean, median

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ... import attacks, models
from .common import Row, matches, timed, torchattacks

STEPS = 10
LEAST_SECONDS = 2.0  # short cases are repeated, taking turns, until the peer has run this long
# The peer keeps a whole batch's activations, so 256 ImageNet images would need more than 20G.
CASES = {
    "fashion/standard": (8, (1, 16, 256)),
    "wrn-28-10": (1, (1, 16, 256)),
    "timm:resnet50.a1_in1k": (1, (1, 16, 64)),
    "imagenet/inception_v4": (1, (1, 16)),
}


def compare(photos: Tensor, fashion: Tensor) -> Iterator[Row]:
    """`photos` are ImageNet-like. WRN-28-10 has random weights, which take as long as trained ones."""
    peer, ratios = torchattacks(), []
    torch.manual_seed(0)
    for name, (levels, batch_sizes) in CASES.items():
        model = models.build(name).eval() if name in models.ARCHITECTURES else models.load(name)
        pool = fashion if name.startswith("fashion") else F.interpolate(photos, tuple(model.spec.size), mode="area")
        eps = levels / 255  # small, so that success is not certain and the rates can differ
        for size in batch_sizes:
            images = pool[torch.arange(size) % len(pool)].clamp(0, 1).contiguous()
            labels = models.predict(model, images)
            settings = {"eps": eps, "steps": STEPS}
            pairs = {
                "PGD": (attacks.pgd, peer.PGD, eps / 4),
                "momentum": (attacks.momentum_fgsm, peer.MIFGSM, eps / STEPS),
            }
            for attack, (ours, theirs, step) in pairs.items():
                sides = [
                    partial(ours, model, step_size=step, **settings),  # type: ignore[arg-type]
                    theirs(model, alpha=step, **settings),
                ]
                (our_seconds, our_fooled), (peer_seconds, peer_fooled) = _race(sides, model, images, labels)
                ratios.append(peer_seconds / our_seconds)
                yield {
                    "model": name,
                    "attack": attack,
                    "batch": size,
                    "seconds": round(our_seconds, 4),
                    "peer seconds": round(peer_seconds, 4),
                    "speed-up": round(ratios[-1], 2),
                    "fooled": our_fooled,
                    "peer fooled": peer_fooled,
                }
    yield {"model": "geometric mean", "speed-up": round(geometric_mean(ratios), 2)}


def _race(
    sides: list[Callable[[Tensor, Tensor], Tensor]], model: nn.Module, images: Tensor, labels: Tensor
) -> list[tuple[float, int]]:
    """Each side's median time and how many images it fooled."""
    times: list[list[float]] = [[] for _ in sides]
    while sum(times[-1]) < LEAST_SECONDS or (len(images) == 1 and len(times[-1]) < 3):
        results = [timed(partial(side, images, labels)) for side in sides]
        for record, (_, seconds) in zip(times, results, strict=True):
            record.append(seconds)
    fooled = [len(images) - matches(model, adversarial, labels) for adversarial, _ in results]
    return list(zip(map(median, times), fooled, strict=True))
