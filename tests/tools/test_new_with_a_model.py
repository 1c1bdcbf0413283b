import json

import pytest
import torch
from typer.testing import CliRunner

from advarena import models
from advarena.harness.common.errors import ArenaError
from advarena.tools.cli.app import app


@pytest.fixture
def new(tmp_path, monkeypatch):
    (tmp_path / "arena.toml").touch()
    monkeypatch.chdir(tmp_path)

    def new(kind, model, *options):
        done = CliRunner().invoke(app, ["new", kind, "me/it", "--model", model, *options], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return json.loads((tmp_path / "submissions/me/it/metadata.json").read_text())

    return new


def test_a_model_that_cannot_work_is_refused_before_anything_is_written(new, tmp_path):
    net = models.load("fashion/standard")
    (tmp_path / "notes.pt").write_text("no weights")
    torch.save(net, "whole.pt")
    torch.save(net.network.state_dict(), "bare.pt")
    models.save(models.build(models.Spec("fast-mnist", 4, 1, (28, 28))), "four.safetensors")
    torch.nn.init.constant_(next(net.parameters()), torch.nan)
    models.save(net, "nan.safetensors")
    causes = {
        "notes.pt": "no PyTorch checkpoint",
        "whole.pt": "whole model",
        "bare.pt": r"--mean 0\.5 --std 0\.25",
        "four.safetensors": "has 4 classes, but this arena has 10",
        "nan.safetensors": "answers NaN",
        "cifar10/standard": "class names",
        "timm:resnet18": "has 1000 classes",
        "timm:no_such_net": "no model called",
    }
    for model, cause in causes.items():
        with pytest.raises(ArenaError, match=cause):
            new("defense", model)
    assert not (tmp_path / "submissions").exists()


def test_bare_weights_are_kept_with_all_that_was_said_of_them(new, tmp_path):
    net, images = models.load("fashion/standard"), torch.rand(2, 1, 28, 28, generator=torch.Generator().manual_seed(0))
    torch.save({"model": net.network.state_dict()}, "bare.pt")
    (name,) = new("defense", "bare.pt", "--mean", "0.5", "--std", "0.25")["models"]
    kept = models.load(tmp_path / "submissions/me/it" / name)
    assert kept.guess is None and torch.equal(kept(images), net(images))


def test_a_timm_name_becomes_the_hubs(new):
    assert new("attack", "timm:resnet18")["weights"] == ["timm/resnet18.a1_in1k"]
