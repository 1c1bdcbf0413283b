"""`transfer` against torchattacks' MI + DI + TI, given the same time."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from ... import attacks, models
from .common import Row, matches, timed, torchattacks

PEER_BATCH = 5  # its quickest on a CPU
STEP_SIZE = 2 / 255  # its default, and the usual one in the literature


def compare(
    surrogates: Sequence[nn.Module],
    victims: Mapping[str, nn.Module],
    images: Tensor,
    labels: Tensor,
    *,
    eps: float,
    seconds: float,
    targeted: bool,
) -> Iterator[Row]:
    """Success counts clean errors too, as in a round."""
    ensemble = models.Ensemble(surrogates).eval()

    def peer(batch: Tensor, answers: Tensor, steps: int) -> Tensor:
        attack = torchattacks().TIFGSM(
            ensemble, eps, STEP_SIZE, steps, decay=1.0, len_kernel=5 if targeted else 15, diversity_prob=0.7
        )
        if targeted:
            attack.set_mode_targeted_by_label(quiet=True)
        batches = zip(batch.split(PEER_BATCH), answers.split(PEER_BATCH), strict=True)
        return torch.cat([attack(*pair) for pair in batches])

    torch.manual_seed(0)
    trial = partial(peer, images[:PEER_BATCH], labels[:PEER_BATCH])
    trial(1)
    steps = max(1, round(seconds * len(images[:PEER_BATCH]) / (timed(partial(trial, 4))[1] / 4)))
    sides = {
        "transfer": partial(attacks.transfer, ensemble, eps=eps, seconds=seconds * len(images), targeted=targeted),
        f"torchattacks, {steps} steps": partial(peer, steps=steps),
    }
    for name, side in sides.items():
        adversarial, used = timed(partial(side, images, labels))
        saved = (adversarial * 255).round() / 255
        hits = {victim: matches(model, saved, labels) for victim, model in victims.items()}
        successes = {victim: count if targeted else len(images) - count for victim, count in hits.items()}
        yield {"attack": name, "images": len(images), "seconds": round(used, 1), **successes}
