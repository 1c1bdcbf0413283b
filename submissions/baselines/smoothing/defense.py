"""Randomised smoothing. Abstaining earns nothing in a round, so it always gives its top class."""

from advarena import defenses
from advarena.submissions import kit

(net,) = kit.load_models()
settings = kit.metadata()["smoothing"]
kit.defend(lambda batch: defenses.smoothed_predict(net, batch.images, alpha=1, seed=kit.task().seed, **settings))
