"""Ten small gradient steps against the mean logits of several models."""

from advarena import attacks, models
from advarena.submissions import kit

net = models.Ensemble(kit.load_models())
kit.attack(lambda batch: attacks.iterative_fgsm(net, batch.images, models.predict(net, batch.images), eps=batch.eps))
