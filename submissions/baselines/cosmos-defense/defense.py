"""The seven-model defense of 2017. The first model named is the detector, and the last member sees no noise."""

from advarena import defenses
from advarena.submissions import kit

# By name, a model is in memory for its turn alone. Loading is then worth it only for large batches.
in_turn = kit.metadata()["one_at_a_time"]
detector, *members = kit.model_names() if in_turn else kit.load_models()
kit.defend(
    lambda batch: defenses.ensemble_vote(
        batch.images, members, detector, without_noise=[len(members) - 1], seed=kit.task().seed
    ),
    batch_size=500 if in_turn else None,
)
