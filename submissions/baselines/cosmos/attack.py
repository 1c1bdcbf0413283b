"""The five-model iterative FGSM of 2017. On ImageNet, the adversarial Inception-v3 also stands in for ens4."""

from advarena import attacks, models
from advarena.submissions import kit

net = models.Ensemble(kit.load_models())
kit.attack(lambda batch: attacks.cosmos(net, batch.images, models.predict(net, batch.images), eps=batch.eps))
