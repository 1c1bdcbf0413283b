"""A classifier trained by robust self-training, on few labels and many pseudo-labels."""

from advarena import models
from advarena.submissions import kit

net = models.Ensemble(kit.load_models())
kit.defend(lambda batch: models.predict(net, batch.images))
