"""`transfer` against torchattacks' MI + DI + TI, given the same time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import torch
from torch import Tensor, nn

from ... import attacks, models
from ...models.hardware import best_device
from .common import Row, matches, timed, torchattacks

PEER_BATCH = 5  # its quickest on a CPU
PEER_GPU_BATCH = 64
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
    ensemble = models.Ensemble(surrogates).eval().to(best_device())
    images, labels = images.to(best_device()), labels.to(best_device())

    def peer_batch(batch: Tensor, answers: Tensor, steps: int) -> Tensor:
        attack = torchattacks().TIFGSM(
            ensemble, eps, STEP_SIZE, steps, decay=1.0, len_kernel=5 if targeted else 15, diversity_prob=0.7
        )
        if targeted:
            attack.set_mode_targeted_by_label(quiet=True)
        adversarial: Tensor = attack(batch, answers)
        return adversarial

    torch.manual_seed(0)
    size = PEER_GPU_BATCH if images.is_cuda else PEER_BATCH
    trial = partial(peer_batch, images[:size], labels[:size], 2)
    first_cost = min(timed(trial)[1] for _ in range(2)) / (2 * len(images[:size]))

    def peer(images: Tensor, labels: Tensor) -> Tensor:
        """It has no clock, so each batch gets the steps that fit at the pace of the one before."""
        cost, time_left, images_left, found = first_cost, seconds * len(images), len(images), []
        for batch, answers in zip(images.split(size), labels.split(size), strict=True):
            steps = max(1, round(time_left / images_left / cost))
            adversarial, used = timed(partial(peer_batch, batch, answers, steps))
            cost, time_left, images_left = used / steps / len(batch), time_left - used, images_left - len(batch)
            found.append(adversarial)
        return torch.cat(found)

    sides: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
        "transfer": partial(attacks.transfer, ensemble, eps=eps, seconds=seconds * len(images), targeted=targeted),
        "torchattacks": peer,
    }
    for name, side in sides.items():
        adversarial, used = timed(partial(side, images, labels))
        saved = (adversarial * 255).round() / 255
        hits = {victim: matches(model, saved, labels) for victim, model in victims.items()}
        successes = {victim: count if targeted else len(images) - count for victim, count in hits.items()}
        yield {"attack": name, "images": len(images), "seconds": round(used, 1), **successes}
