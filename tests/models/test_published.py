"""Published layouts, against forward passes written separately from their descriptions."""

import os

import numpy as np
import pytest
import torch
from PIL import Image
from torch.nn import functional as F

from advarena import models

MEAN = torch.tensor([0.4914, 0.4822, 0.4465]).view(3, 1, 1)
STD = torch.tensor([0.2023, 0.1994, 0.2010]).view(3, 1, 1)
FAST_STD = torch.tensor([0.2471, 0.2435, 0.2616]).view(3, 1, 1)
pytestmark = pytest.mark.filterwarnings("ignore:.*(Took it for|Assumed)")
IMAGES = torch.rand(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))


class Reference(dict):
    """A state dict that makes up each layer when a forward pass first asks for it."""

    def conv(self, name, x, width, kernel=3, stride=1):
        weight = self.setdefault(
            f"{name}.weight", torch.randn(width, x.shape[1], kernel, kernel) / (kernel * x.shape[1] ** 0.5)
        )
        return F.conv2d(x, weight, stride=stride, padding=kernel // 2)

    def bn(self, name, x):
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(self.setdefault(f"{name}.{part}", torch.rand(x.shape[1]) + 0.5) for part in parts))

    def head(self, name, x, classes=10):
        weight = self.setdefault(f"{name}.weight", torch.randn(classes, x.shape[1]) / 20)
        return F.linear(x.mean((2, 3)), weight, self.setdefault(f"{name}.bias", torch.randn(classes)))

    def wide(self, x, blocks, classes=10):
        x = self.conv("conv1", x, 16)
        for group, width in enumerate((160, 320, 640), start=1):
            for index in range(blocks):
                name, stride = f"block{group}.layer.{index}", 2 if group > 1 and index == 0 else 1
                t = self.bn(f"{name}.bn1", x).relu()
                inner = self.bn(f"{name}.bn2", self.conv(f"{name}.conv1", t, width, 3, stride)).relu()
                x = self.conv(f"{name}.conv2", inner, width) + (
                    x if index else self.conv(f"{name}.convShortcut", t, width, 1, stride)
                )
        return self.head("fc", self.bn("bn1", x).relu(), classes)

    def eighteen(self, x, variant, classes=10):
        x = self.conv("conv1", x, 64)
        x = self.bn("bn1", x).relu() if variant in ("plain", "C") else x
        for stage, width in enumerate((64, 128, 256, 512), start=1):
            for index in range(2):
                name, stride = f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
                if variant == "plain":
                    inner = self.bn(f"{name}.bn1", self.conv(f"{name}.conv1", x, width, 3, stride)).relu()
                    if stride == 2:
                        x = self.bn(f"{name}.shortcut.1", self.conv(f"{name}.shortcut.0", x, width, 1, 2))
                    x = (self.bn(f"{name}.bn2", self.conv(f"{name}.conv2", inner, width)) + x).relu()
                    continue
                t = self.bn(f"{name}.bn1", x).relu()
                inner = self.bn(f"{name}.bn2", self.conv(f"{name}.conv1", t, width, 3, stride)).relu()
                if stride == 2:
                    shortcut = self.conv(f"{name}.shortcut.0", x if variant in ("A", "wong") else t, width, 1, 2)
                else:
                    shortcut = t if variant == "C" else x
                x = self.conv(f"{name}.conv2", inner, width) + shortcut
        return self.head("linear", self.bn("bn", x).relu() if variant in ("A", "rice") else x, classes)


def prefixed(weights, prefix="module."):
    return {prefix + name: tensor for name, tensor in weights.items()}


def gairat(w):
    return w.wide(IMAGES, 5), {"epoch": 9, "state_dict": prefixed(w), "test_nat_acc": np.float64(0.8), "optimizer": {}}


def rst(w):
    logits = w.wide((IMAGES - MEAN) / STD, 4)
    unused = {"sub_block1.layer.0.conv1.weight": torch.zeros(160, 16, 3, 3)}
    weights = prefixed(w | unused, "1.") | {"0.mean": MEAN[None], "0.std": STD[None]}
    return logits, {"num_classes": 10, "normalize_input": True, "state_dict": prefixed(weights)}


def selection(w):
    logits = w.wide((IMAGES - MEAN) / torch.tensor([0.2470, 0.2435, 0.2616]).view(3, 1, 1), 4, 11)
    return logits, {"config": {"model_config": {"n_classes": 11}}, "state_dict": prefixed(w)}


def resnet(w):
    return w.eighteen(IMAGES, "plain"), {"state_dict": prefixed(w)}


def fast_fgsm(w):
    return w.eighteen((IMAGES - MEAN) / FAST_STD, "A"), dict(w)


def gairat_preact(w):
    return w.eighteen(IMAGES, "B"), {"state_dict": prefixed(w)}


def manifold(w):
    return w.eighteen((IMAGES - MEAN) / STD, "C"), w | {"normalize.new_mean": MEAN, "normalize.new_std": STD}


@pytest.mark.parametrize("layout", [gairat, rst, selection, resnet, fast_fgsm, gairat_preact, manifold])
def test_a_published_layout_opens_as_it_is_and_saves_as_ours(layout, tmp_path):
    torch.manual_seed(0)
    expected, checkpoint = layout(Reference())
    torch.save(checkpoint, tmp_path / "checkpoint.pth.tar")
    net = models.load(tmp_path / "checkpoint.pth.tar")
    torch.testing.assert_close(net(IMAGES), expected, rtol=1e-4, atol=1e-4)
    models.save(net, tmp_path / "ours.safetensors")
    assert models.load(tmp_path / "ours.safetensors")(IMAGES).equal(net(IMAGES))


@pytest.mark.parametrize("name", ["fast-mnist", "trades-mnist", "gairat-small"])
def test_small_networks_are_recognised_in_the_legacy_format(name, tmp_path):
    net = models.build(name).eval()
    torch.save(net.network.state_dict(), tmp_path / "net.pth", _use_new_zipfile_serialization=False)
    assert models.load(tmp_path / "net.pth")(IMAGES).equal(net(IMAGES))


def test_keys_that_two_variants_share_need_a_name(tmp_path):
    expected, weights = fast_fgsm(Reference())
    torch.save(prefixed(weights), tmp_path / "net.pth")
    with pytest.raises(ValueError, match="preact-resnet-18-fast, preact-resnet-18-rice"):
        models.load(tmp_path / "net.pth")
    torch.testing.assert_close(
        models.load(tmp_path / "net.pth", "preact-resnet-18-fast")(IMAGES), expected, rtol=1e-4, atol=1e-4
    )
    with pytest.raises(ValueError, match="do not fit resnet-18"):
        models.load(tmp_path / "net.pth", "resnet-18")


CIFAR100 = torch.tensor([[0.50707516, 0.48654887, 0.44091784], [0.26733429, 0.25643846, 0.27615047]]).view(2, 3, 1, 1)


@pytest.mark.parametrize(
    ("variant", "classes", "mean", "std"), [("wong", 10, MEAN, FAST_STD), ("rice", 100, *CIFAR100)]
)
def test_robustbench_files_with_another_familys_keys_are_asked_about(variant, classes, mean, std, tmp_path):
    expected = (weights := Reference()).eighteen((IMAGES - mean) / std, variant, classes)
    torch.save(dict(weights), tmp_path / "net.pt")
    with pytest.raises(ValueError, match=f"preact-resnet-18-{variant}.*--architecture"):
        models.load(tmp_path / "net.pt")
    with pytest.warns(UserWarning, match="Assumed the usual normalisation"):
        net = models.load(tmp_path / "net.pt", f"preact-resnet-18-{variant}")
    torch.testing.assert_close(net(IMAGES), expected, rtol=1e-4, atol=1e-4)


def test_code_in_a_checkpoint_is_never_run(tmp_path):
    class MakesMarker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "marker"),)

    torch.save({"state_dict": MakesMarker()}, tmp_path / "net.pt")
    (tmp_path / "page.pt").write_text("<html>Quota exceeded</html>")
    for name in ("net.pt", "page.pt"):
        with pytest.raises(ValueError, match="never run"):
            models.load(tmp_path / name)
    assert not (tmp_path / "marker").exists()


def test_the_real_trades_model_has_its_published_accuracy(real_data):
    sheet = np.asarray(Image.open(real_data / "mnist" / "test-0.webp").convert("L"))
    images = torch.tensor(sheet).view(100, 28, 100, 28).transpose(1, 2).reshape(-1, 1, 28, 28) / 255
    predicted = models.predict(models.load(real_data / "checkpoints" / "trades_mnist_smallcnn.pt"), images)
    assert (predicted.numpy() == np.loadtxt(real_data / "mnist" / "test-labels.txt")).sum() == 9948
