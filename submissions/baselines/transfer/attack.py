"""Our strongest black-box attack, for "time_share" of the time limit."""

import torch

from advarena import attacks, models
from advarena.submissions import kit

net = models.Ensemble(kit.load_models())


def perturb(batch: kit.Batch) -> torch.Tensor:
    labels = models.predict(net, batch.images)
    seconds = batch.seconds * kit.metadata()["time_share"]
    return attacks.transfer(net, batch.images, labels, eps=batch.eps, seconds=seconds)


kit.attack(perturb)
