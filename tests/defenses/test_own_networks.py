"""Training a module that is not ours."""

import pytest
import torch
from torch import nn

from advarena import defenses, models
from advarena.defenses import Recipe
from advarena.defenses.training import learner
from tests.nets import bright_halves

DATA = (*bright_halves(40), 2)
IMAGES = torch.tensor(DATA[0]).permute(0, 3, 1, 2) / 255


class Net(nn.Module):
    """It flattens with view(), drops out, has a layer that it never uses, and returns its features too."""

    def __init__(self, width=4):
        super().__init__()
        self.grid = nn.Sequential(nn.Conv2d(1, width, 3, bias=False), nn.BatchNorm2d(width), nn.ReLU(), nn.Dropout(0.1))
        self.unused, self.head = nn.Linear(3, 3), nn.Linear(36 * width, 2)

    def forward(self, x):
        features = self.grid(x).view(len(x), -1)
        return features, self.head(features)


class Killed(BaseException):
    pass


def die(epoch):
    raise Killed


@pytest.mark.parametrize(("method", "in_bf16"), [("trades", False), ("fast-fgsm", True)])
def test_it_trains_resumes_and_loads_again(method, in_bf16, tmp_path, monkeypatch):
    monkeypatch.setattr(learner, "has_native_bf16", lambda device: in_bf16)
    torch.manual_seed(0)
    net, recipe = Net(), Recipe(method, epochs=3, batch_size=10, steps=2, lr=0.02, average=1.0, held_out=0)
    before = net.head.weight.clone()
    whole = defenses.train(*DATA, recipe, start=net)
    assert net.training and net.head.weight.equal(before) and isinstance(whole.network, Net)
    assert models.predict(whole, IMAGES).tolist() == DATA[1].tolist()

    with pytest.raises(Killed):
        defenses.train(*DATA, recipe, start=net, folder=tmp_path, on_epoch=die)
    defenses.train(*DATA, recipe, start=Net(), folder=tmp_path)
    assert models.load(Net(), weights=tmp_path / "last.safetensors")(IMAGES).equal(whole(IMAGES))
    with pytest.raises(ValueError, match="other layers"):
        defenses.train(*DATA, recipe, start=Net(5), folder=tmp_path)
    with pytest.raises(ValueError, match="another run"):
        defenses.train(*DATA, recipe, folder=tmp_path)
