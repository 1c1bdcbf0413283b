"""Tunes a copy of its model for each image. It needs the arena's training set."""

from advarena import defenses
from advarena.submissions import kit

(net,) = kit.load_models()
trainer = defenses.PostTrainer(net, *kit.training_set(), defenses.PostTraining(**kit.metadata()["post_training"]))
kit.defend(lambda batch: trainer.predict(batch.images, kit.task().seed), batch_size=10)
