"""Networks in people's own files, against the same classes used directly."""

import copy
import sys
import warnings
from collections import OrderedDict

import pytest
import safetensors.torch
import torch
from torch import nn
from torch.jit._script import script
from torch.jit._trace import trace

from advarena import attacks, defenses, models
from tests.own_networks import project

pytestmark = pytest.mark.filterwarnings("ignore")
IMAGES = torch.rand(3, 1, 8, 8, generator=torch.Generator().manual_seed(0))


def twin(classes=2, width=4, channels=1):
    """What the project's Net computes."""
    layers = {"conv": nn.Conv2d(channels, width, 3, bias=False), "bn": nn.BatchNorm2d(width), "relu": nn.ReLU()}
    net = nn.Sequential(OrderedDict(layers, flat=nn.Flatten(), head=nn.Linear(36 * width, classes)))
    net.bn.running_mean.normal_()
    return net.eval()


def under(prefix, net):
    return {prefix + name: tensor for name, tensor in net.state_dict().items()}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    torch.manual_seed(0)
    monkeypatch.chdir(tmp_path)
    return project(tmp_path)


@pytest.mark.parametrize(
    ("maker", "made"),
    [
        ("Net", {"classes": 7}),
        ("Net", {"classes": 4, "channels": 3}),
        ("Net(width=6)", {"width": 6}),
        ("Net(2, WIDE)", {"width": 8}),
        ("small", {"width": 2, "classes": 3}),
        ("Wrapping", {}),
        ("passing_on", {"width": 3, "classes": 5}),
        ("taking_none", {}),
    ],
)
def test_a_class_or_function_gets_its_arguments_and_weights(maker, made, capsys):
    net, path = twin(**made), list(sys.path)
    torch.save({"epoch": 3, "state_dict": under("module.", net), "optimiser": {0: {"step": torch.ones(())}}}, "w.pt")
    expected = net((IMAGES.expand(-1, made.get("channels", 1), -1, -1) - 0.5) / 0.25)
    for given, options in (
        (f"nets/net.py:{maker}", {"weights": "w.pt"}),
        (f"nets/net.py:{maker}+w.pt", {}),
        ("w.pt", {"architecture": f"nets/net.py:{maker}"}),
    ):
        model = models.load(given, mean=0.5, std=0.25, image_shape=(1, 8, 8), **options)
        assert model(IMAGES).equal(expected) and model.spec.classes == expected.shape[1]
    assert sys.path == path and not capsys.readouterr().out
    assert list(model.files) == ["nets/net.py", "nets/layers.py", "settings.py"]


def test_projects_with_the_same_file_names_stay_apart(folder):
    other = project(folder / "other")
    (other / "nets/layers.py").write_text("from torch.nn import Tanh as Gate")
    (other / "nets/__init__.py").touch()
    kinds = [type(models.load(f"{place}/nets/net.py:small").network.gate) for place in (folder, other, folder)]
    assert kinds == [nn.ReLU, nn.Tanh, nn.ReLU]


def test_what_a_checkpoint_holds_beside_the_weights_is_used():
    plain, averaged = twin(), twin()
    stored = {"0.mean": torch.tensor([0.5]), "0.std": torch.tensor([0.25])}
    torch.save({"net": under("1.", plain) | stored, "ema": under("", averaged), "classes": ["up", "down"]}, "w.pt")
    with pytest.warns(UserWarning, match="plain weights.*stores its normalisation"):
        model = models.load("nets/net.py:Net+w.pt", input_size=8)
    assert model(IMAGES).equal(plain((IMAGES - 0.5) / 0.25)) and model.class_names == ("up", "down")
    with pytest.warns(UserWarning, match="pixels as they are"):
        assert models.load("nets/net.py:Net+w.pt", weights_key="ema")(IMAGES).equal(averaged(IMAGES))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nets/net.py", "name the class.*Net, Wrapping, small"),
        ("nets/net.py:Nett", "has no Nett.*Net, Wrapping"),
        ("nets/nett.py:Net", "there is no file"),
        ("nets/net.py:Net+none.pt", "no file of weights at none.pt"),
        ("nets/net.py:deep", r"needs arguments.*deep\(depth=\.\.\.\)"),
        ("nets/net.py:deep(3)", "must give a torch module, not a int"),
        ("nets/net.py:Net(depth=3)", "unexpected keyword argument 'depth'"),
        ("nets/net.py:Net(width=-1)", r"calling Net failed: RuntimeError.*net.py, line \d"),
        ("nets/net.py:Net(width=5)+w.pt", r"6 of another shape: .*conv.weight is \[4, 1, 3, 3\], not \[5, 1, 3, 3\]"),
        ("nets/net.py:Net+renamed.pt", "(?s)2 missing: head.weight, head.bias.*2 left over: fc.weight.*rename-var"),
        ("nets/net.py:Net+deeper.pt", "1 left over: more.weight"),
        ("nets/net.py:Net+whole.pt", "whole model"),
        ("script.py:Net", "SystemExit.*__main__"),
        ("needy.py:Net", r"No module named 'not_installed' \(needy.py, line 1\)"),
        ("w.pt+w.pt", "has weights of its own"),
    ],
)
def test_a_mistake_is_named(name, cause, folder):
    state = twin().state_dict()
    torch.save(state, "w.pt")
    torch.save(twin(), "whole.pt")
    torch.save({key.replace("head", "fc"): tensor for key, tensor in state.items()}, "renamed.pt")
    torch.save(state | {"more.weight": torch.ones(2)}, "deeper.pt")
    (folder / "script.py").write_text(
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('x')\np.parse_args()"
    )
    (folder / "needy.py").write_text("import not_installed")
    with pytest.raises(ValueError, match=cause):
        models.load(name)


def test_images_of_another_size_need_the_networks_own():
    with pytest.raises(ValueError, match=r"(?s)fails on images of shape \[1, 9, 9\].*net.py, line.*--input-size"):
        models.load("nets/net.py:small", image_shape=(1, 9, 9))
    assert models.load("nets/net.py:small", image_shape=(1, 9, 9), input_size=8)(torch.rand(2, 3, 9, 9)).shape == (
        2,
        10,
    )


def test_a_checkpoint_that_mentions_a_file_does_not_run_it(folder):
    (folder / "mine.py").write_text(
        "open('marker', 'w')\nfrom torch import nn\nnet = nn.Sequential(nn.Flatten(), nn.LazyLinear(2))"
    )
    model = models.load("mine.py:net", mean=0.5, std=0.25, image_shape=(1, 8, 8))
    models.save(model, "saved")
    (folder / "marker").unlink()
    with pytest.raises(ValueError, match=r"mine\.py:net --weights saved"):
        models.load("saved")
    header = {"advarena": '{"spec": {"architecture": "mine.py:net"}}'}
    safetensors.torch.save_file(model.network.state_dict(), "forged", header)
    with pytest.raises(ValueError, match="unknown architecture"):
        models.load("forged")
    assert not (folder / "marker").exists()
    with warnings.catch_warnings(action="error"):
        assert models.load("mine.py:net", weights="saved")(IMAGES).equal(model(IMAGES))


class Odd(nn.Module):
    """Shared weights with unusual names, in double precision."""

    def __init__(self):
        super().__init__()
        self.w = self.again = nn.Parameter(torch.randn(64, 3, dtype=torch.float64))
        self.module = nn.PReLU(dtype=torch.float64)

    def forward(self, images):
        return {"logits": self.module(images.flatten(1) @ self.w)}


@pytest.mark.parametrize("make", [twin, Odd, lambda: models.Ensemble([twin(), twin()])])
def test_any_module_is_saved_and_loaded_again(make):
    net = make()
    models.save(net, "saved")
    expected = models.logits(net, IMAGES.to(next(net.parameters()).dtype))
    assert models.load(make(), weights="saved")(IMAGES).equal(expected)
    make().load_state_dict(safetensors.torch.load_file("saved"))


@pytest.mark.parametrize("kind", ["script", "trace", "fixed.pt2", "dynamic.pt2"])
def test_a_program_opens_and_says_that_it_is_code(kind):
    net = twin()
    if kind.endswith("pt2"):
        shapes = ({0: torch.export.Dim.AUTO},) if kind == "dynamic.pt2" else None
        torch.export.save(torch.export.export(net, (IMAGES[:2],), dynamic_shapes=shapes), kind)
    else:
        (script(net) if kind == "script" else trace(net, IMAGES)).save(kind)
    with pytest.warns(UserWarning, match="program.*code"):
        model = models.load(kind, mean=0.5, std=0.25, image_shape=(1, 8, 8))
    images = IMAGES.clone().requires_grad_()
    ours, theirs = model(images), net((images - 0.5) / 0.25)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(logits.sum(), images) for logits in (ours, theirs)))
    assert all(parameter.is_leaf for parameter in copy.deepcopy(model).parameters())  # or it could not be trained
    models.save(model, "saved")
    assert models.load(kind, weights="saved")(IMAGES).equal(ours)
    with pytest.raises(ValueError, match="given as weights is never run"):
        models.load("nets/net.py:Net", weights=kind)


class WritesMarker(nn.Module):
    def forward(self, images):
        torch.save(images, "marker")
        return images.flatten(1)


def test_a_program_that_passes_for_weights_is_not_run_if_it_shows_more_than_computing(folder):
    script(WritesMarker()).save("script.pt")
    with pytest.raises(ValueError, match="reads or writes files"):
        models.load("script.pt")
    (folder / "fashion").mkdir()
    (folder / "script.pt").rename(folder / "fashion/madry")
    assert models.load("fashion/madry").spec.architecture == "convnet-16"
    assert not (folder / "marker").exists()
    torch.export.save(torch.export.export(nn.Flatten(), (IMAGES,)), "exported.pt")
    with pytest.raises(ValueError, match=r"any Python code.*rename"):
        models.load("exported.pt")


def test_a_network_that_states_no_size_takes_the_images_own():
    torch.save(twin().state_dict(), "w.pt")
    net = models.load("nets/net.py:Net", weights="w.pt")
    labels = models.predict(net, IMAGES)
    assert not net.spec.size and defenses.ensemble_vote(IMAGES, [net], net, noise=0, without_noise=[0]).equal(labels)
    assert 0 < (attacks.transfer(net, IMAGES, labels, eps=0.1, steps=2) - IMAGES).abs().max() <= 0.1
