"""Wide ResNets of any size, against RobustBench's own classes, which come with torchattacks."""

import runpy
from importlib.metadata import distribution

import pytest
import safetensors.torch
import torch
from torch import nn

from advarena import models

IMAGES = torch.rand(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))


def theirs(file):
    return runpy.run_path(str(distribution("torchattacks").locate_file(f"robustbench/model_zoo/architectures/{file}")))


def saved(net, path, prefix=""):
    for name, tensor in net.state_dict().items():
        if "running" in name:
            tensor.uniform_(0.2, 0.6)
    torch.save({"model_state_dict": {prefix + name: tensor for name, tensor in net.state_dict().items()}}, path)
    return net.eval()(IMAGES)


@pytest.mark.parametrize(
    ("depth", "width", "classes", "prefix", "name"),
    [
        (16, 2, 10, "", None),
        (10, 1, 100, "module.0.", None),
        (70, 1, 10, "", None),
        (10, 3, 10, "", "dm-wrn-10-3-relu"),
    ],
)
def test_deepminds_are_recognised(depth, width, classes, prefix, name, tmp_path):
    torch.manual_seed(0)
    peer = theirs("dm_wide_resnet.py")
    normalisation = peer[f"CIFAR{classes}_MEAN"], peer[f"CIFAR{classes}_STD"]
    net = peer["DMWideResNet"](classes, depth, width, nn.ReLU if name else peer["Swish"], *normalisation)
    expected = saved(net, tmp_path / "net.pt", prefix)
    with pytest.warns(UserWarning, match="usual normalisation" if name else f"dm-wrn-{depth}-{width} .*-relu has"):
        ours = models.load(tmp_path / "net.pt", name)
    torch.testing.assert_close(ours(IMAGES), expected)
    models.save(ours, tmp_path / "ours")
    assert models.load(tmp_path / "ours")(IMAGES).equal(ours(IMAGES))


def test_zagoruykos_are_recognised(tmp_path):
    expected = saved(theirs("wide_resnet.py")["WideResNet"](22, 10, 2, sub_block1=True), tmp_path / "net.pt")
    with pytest.warns(UserWarning, match="wrn-22-2 "):
        torch.testing.assert_close(models.load(tmp_path / "net.pt")(IMAGES), expected)


def test_a_size_must_be_possible_and_borne_out_by_the_file(tmp_path):
    with pytest.raises(ValueError, match="in sixes, not 30"):
        models.build("dm-wrn-30-10")
    header = {"advarena": '{"spec": {"architecture": "dm-wrn-106-99"}}'}  # 22 billion weights
    safetensors.torch.save_file({}, tmp_path / "net", header)
    with pytest.raises(ValueError, match="does not fit"):
        models.load(tmp_path / "net")
