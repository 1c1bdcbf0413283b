import gc
import weakref

import torch
from torch import nn

from advarena import defenses, models
from advarena.defenses import ensemble


class Says(nn.Module):
    def __init__(self, *probabilities):
        super().__init__()
        self.logits, self.seen = torch.tensor(probabilities).log(), None

    def forward(self, images):
        self.seen = images
        return self.logits.expand(len(images), -1)


def test_six_members_see_their_own_noise_of_one_level_and_three_of_seven_are_no_majority():
    members, detector = (
        [Says(0.9, 0.06, 0.04) for _ in range(3)] + [Says(0.3, 0.5, 0.2) for _ in range(4)],
        Says(1.0, 0, 0),
    )
    images = torch.full((2, 3, 8, 8), 0.5)
    assert defenses.ensemble_vote(images, members, detector).tolist() == [1, 1]
    changes = [((model.seen - images) * 255).round() for model in (*members, detector)]
    assert [change.abs().unique().tolist() for change in changes] == [[1]] * 6 + [[0]] * 2
    assert not changes[0].equal(changes[1])
    assert defenses.ensemble_vote(images, members, Says(0, 0, 1.0)).tolist() == [0, 0]


def test_models_given_by_name_are_held_one_at_a_time_and_give_the_same_answers(monkeypatch):
    names, images = ["fashion/madry", "fashion/standard", "fashion/madry-small"], torch.rand(50, 1, 28, 28)
    together = defenses.ensemble_vote(images, [*map(models.load, names)], models.load(names[0]), seed=1)
    alive, load = weakref.WeakSet(), models.load

    def load_alone(name):
        gc.collect()
        assert not alive
        alive.add(model := load(name))
        return model

    monkeypatch.setattr(models, "load", load_alone)
    assert defenses.ensemble_vote(images, names, names[0], seed=1).equal(together)


def test_the_default_models_are_the_zoos_eight():
    assert {*ensemble.MEMBERS_2017, ensemble.DETECTOR_2017} == {n for n in models.names() if n.startswith("imagenet/")}
