"""Moves every pixel by the full budget, with a random sign."""

import numpy as np

from advarena.submissions import kit

random = np.random.default_rng(kit.task().seed)
kit.attack(lambda batch: batch.pixels + batch.eps * random.choice([-1, 1], batch.pixels.shape))
