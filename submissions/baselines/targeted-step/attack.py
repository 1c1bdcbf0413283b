"""One gradient step towards the target class."""

from advarena import attacks, models
from advarena.submissions import kit

net = models.Ensemble(kit.load_models())
kit.attack(lambda batch: attacks.fgsm(net, batch.images, batch.targets, eps=batch.eps, targeted=True))
