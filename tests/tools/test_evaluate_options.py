import json

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

from advarena.harness.common.errors import ArenaError
from advarena.tools.cli.app import app
from advarena.tools.datasets.arrays import Arrays
from advarena.tools.datasets.targets import with_targets
from tests.nets import fashion, measured


@pytest.mark.parametrize(("norm", "usual"), [("l2", 0.5), ("l1", 12), ("l0", 10)])
def test_a_norm_has_its_own_budget_which_saved_images_keep(tmp_path, norm, usual):
    options = f"--images 6 --norm {norm} --attack pgd --steps 2 --restarts 2 --targets random --allow-mismatch --json"
    command = ["evaluate", "fashion/standard", *options.split(), "--save", str(tmp_path / "out.npz")]
    summary = json.loads(CliRunner().invoke(app, command, catch_exceptions=False).stdout)
    assert (summary["norm"], summary["eps"], summary["targeted"]) == (norm, usual, True)
    saved, images = torch.tensor(np.load(tmp_path / "out.npz")["images"]).permute(0, 3, 1, 2), fashion(6)[0]
    for points in (saved, (saved * 255).round() / 255):
        assert 0.7 * usual < measured(norm, points, images).max() <= usual


def test_targets_are_wrong_classes_in_the_datasets_numbering():
    data = Arrays(np.arange(60), np.arange(60) % 3, classes=3, first_label=1)
    random = with_targets(data, "random", seed=0)
    assert len(random.labels) == 60 and set((random.targets - random.labels) % 3) == {1, 2}
    assert with_targets(random, "dataset", seed=1).targets.tolist() == random.targets.tolist()
    fixed = with_targets(data, "3", seed=0)
    assert set(fixed.targets) == {2} and set(fixed.labels) == set(fixed.pixels % 3) == {0, 1}
    for choice, message in (("0", "from 1 to 3"), ("next", "from 1 to 3"), ("dataset", "no target")):
        with pytest.raises(ArenaError, match=message):
            with_targets(data, choice, seed=0)
