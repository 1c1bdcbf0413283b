"""An ensemble that takes its second choice when only the detector, the first model named, backs its first."""

import torch

from advarena import defenses, models
from advarena.submissions import kit

detector, *members = kit.load_models()


def classify(batch: kit.Batch) -> torch.Tensor:
    probabilities = torch.stack([models.logits(member, batch.images).softmax(1) for member in members])
    return defenses.detector_vote(probabilities, models.predict(detector, batch.images))


kit.defend(classify)
