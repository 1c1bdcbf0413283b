"""The seven-model defense of 2017, for any models."""

from collections.abc import Collection, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .. import models
from ..attacks.checks import check_images
from ..attacks.moves import random_signs
from ..models.classifier import input_size
from ..models.hardware import best_device
from .voting import detector_vote

MEMBERS_2017 = (
    "imagenet/ens_adv_inception_resnet_v2",
    "imagenet/ens4_adv_inception_v3",
    "imagenet/ens3_adv_inception_v3",
    "imagenet/adv_inception_v3",
    "imagenet/inception_resnet_v2",
    "imagenet/inception_v4",
    "imagenet/resnet_v2_152",
)
DETECTOR_2017 = "imagenet/inception_v3"
IMAGES_AT_ONCE = 64


def ensemble_vote(
    images: Tensor,
    members: Sequence[nn.Module | str] = MEMBERS_2017,
    detector: nn.Module | str = DETECTOR_2017,
    *,
    noise: float = 1 / 255,
    without_noise: Collection[int] = (6,),
    seed: int | None = None,
) -> Tensor:
    """The class of each image, by `detector_vote`. A model given by name is loaded for its turn alone, and let go.

    Each member sees its own random signs of size `noise` added. Those at the positions `without_noise` see a bicubic
    resize instead, as the ResNet did in 2017. Without a `seed` the noise differs from call to call.
    """
    check_images(images)
    if not members:
        raise ValueError("the ensemble needs at least one member")
    generator = torch.Generator(images.device)
    generator.manual_seed(generator.seed() if seed is None else seed)

    def probabilities(given: nn.Module | str, *, noise: float, bicubic: bool) -> Tensor:
        model = models.load(given).to(best_device()) if isinstance(given, str) else given
        outputs = []
        for batch in images.split(IMAGES_AT_ONCE):
            if bicubic and isinstance(model, models.Classifier):
                batch = F.interpolate(batch, input_size(model, batch), mode="bicubic")
            elif noise:
                batch = batch + noise * random_signs(batch.shape, generator)
            outputs.append(models.logits(model, batch.clamp(0, 1)).float().softmax(1))
        return torch.cat(outputs)

    votes = [
        probabilities(member, noise=0 if index in without_noise else noise, bicubic=index in without_noise)
        for index, member in enumerate(members)
    ]
    if len({vote.shape for vote in votes}) > 1:
        raise ValueError(f"the members differ in their number of classes: {[vote.shape[1] for vote in votes]}")
    answers: Tensor = detector_vote(torch.stack(votes), probabilities(detector, noise=0, bicubic=False).argmax(1))
    return answers
