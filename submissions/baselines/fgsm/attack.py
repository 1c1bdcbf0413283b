"""One gradient step away from the model's own prediction."""

from advarena import attacks, models
from advarena.submissions import kit

net = models.Ensemble(kit.load_models())
kit.attack(lambda batch: attacks.fgsm(net, batch.images, models.predict(net, batch.images), eps=batch.eps))
