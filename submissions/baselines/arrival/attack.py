"""The two-model targeted attack of 2017: a robust model with weight 1, and a plain one with weight 0.7."""

from advarena import attacks
from advarena.submissions import kit

nets = kit.load_models()
kit.attack(lambda batch: attacks.arrival(nets, batch.images, batch.targets, eps=batch.eps))
