"""Twenty small gradient steps towards the target class."""

from advarena import attacks, models
from advarena.submissions import kit

net = models.Ensemble(kit.load_models())
kit.attack(
    lambda batch: attacks.iterative_fgsm(net, batch.images, batch.targets, eps=batch.eps, steps=20, targeted=True)
)
