"""A classifier trained with GAIRAT, which weighs images near its boundary most."""

from advarena import models
from advarena.submissions import kit

net = models.Ensemble(kit.load_models())
kit.defend(lambda batch: models.predict(net, batch.images))
