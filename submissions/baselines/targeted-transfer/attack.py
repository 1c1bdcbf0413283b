"""Our strongest black-box attack, aimed at the target class, for "time_share" of the time limit."""

import torch

from advarena import attacks
from advarena.submissions import kit

nets = kit.load_models()


def perturb(batch: kit.Batch) -> torch.Tensor:
    seconds = batch.seconds * kit.metadata()["time_share"]
    return attacks.transfer(nets, batch.images, batch.targets, eps=batch.eps, seconds=seconds, targeted=True)


kit.attack(perturb)
