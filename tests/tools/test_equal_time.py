from itertools import count

import pytest

from advarena.tools.benchmarks import methods
from advarena.tools.datasets.arrays import Arrays
from tests.nets import bright_halves


def test_a_recipe_sees_as_many_images_as_fit_into_its_time_and_none_that_judge_it(monkeypatch):
    data, seen, train = Arrays(*bright_halves(24), 2), [], methods.defenses.train
    monkeypatch.setattr(methods, "PIECES", {"plain": {}})
    monkeypatch.setattr(methods, "BRIEF", methods.Recipe(batch_size=4, lr=0.01, held_out=0))
    monkeypatch.setattr(methods, "process_time", count(step=0.5).__next__)  # so each batch of the trial takes that
    monkeypatch.setattr(methods.defenses, "train", lambda *parts, **more: seen.append(parts) or train(*parts, **more))
    (row,) = methods.at_equal_time(data, 4, "fast-mnist", 10, 0)
    pixels, _, _, recipe = seen[-1]
    assert row["images seen"] == recipe.epochs * recipe.epoch_size == 20 * 4 and (pixels == data.pixels[:20]).all()
    with pytest.raises(ValueError, match="too few to hold out 22"):
        next(methods.at_equal_time(data, 22, "fast-mnist", 10, 0))
