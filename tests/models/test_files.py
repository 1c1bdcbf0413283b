"""Checkpoints as people save them."""

import argparse
import json
import shlex
import warnings
import zipfile
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

from advarena import models
from advarena.harness.datasets.public import CLASS_NAMES

pytestmark = pytest.mark.filterwarnings("ignore")
IMAGES = torch.rand(3, 1, 28, 28, generator=torch.Generator().manual_seed(0))
PLAIN, AVERAGED = (models.load(f"fashion/{name}-small") for name in ("standard", "madry"))
STATED = {"mean": 0.5, "std": 0.25}


class Hyperparameters(dict):
    pass


def under(prefix, net=PLAIN):
    return {prefix + name: tensor for name, tensor in net.network.state_dict().items()}


@pytest.fixture
def saved(tmp_path):
    def save(content):
        torch.save(content, tmp_path / "net.pt")
        return tmp_path / "net.pt"

    return save


LIGHTNING = {
    "state_dict": under("model._orig_mod.") | {"criterion.weight": torch.ones(10)},
    "optimizer_states": [{"state": {0: {"exp_avg": torch.ones(2, 2)}}}],
    "hyper_parameters": Hyperparameters(out=Path("runs"), args=argparse.Namespace(lr=0.1)),
    "rng": np.random.RandomState(0).get_state(),
}
WRAPPED = {
    **{key: {key: under(""), "acc": torch.tensor(0.9)} for key in ("model", "net", "model_state_dict", "weights")},
    **{prefix: under(prefix) for prefix in ("module.", "_orig_mod.module.", "model.", "network.")},
    "nested": {"run": {"best": {"state_dict": under("module.")}}},
    "tuple": (under(""), 3),
    "flat": under("") | {"epoch": 3},
    "twice": {"model": under("module.model.") | under("module.attacker.model.")},
    "lightning": LIGHTNING,
}


@pytest.mark.parametrize("way", WRAPPED)
def test_weights_load_however_they_are_wrapped(way, saved):
    assert models.load(saved(WRAPPED[way]), **STATED)(IMAGES).equal(PLAIN(IMAGES))


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_loads_as_fp32(dtype, saved):
    net = models.load(saved({name: tensor.to(dtype) for name, tensor in under("").items()}), **STATED)
    torch.testing.assert_close(net(IMAGES), PLAIN(IMAGES), atol=0.2, rtol=0.02)


@pytest.mark.parametrize(
    ("content", "key"),
    [
        ({"state_dict_ema": under("", AVERAGED), "state_dict": under("")}, "state_dict_ema"),
        ({"state_dict": under("model.") | under("ema.module.", AVERAGED) | {"ema.n_averaged": torch.ones(())}}, "ema"),
    ],
)
def test_of_plain_and_averaged_weights_it_says_which_it_took(content, key, saved):
    with pytest.warns(UserWarning, match=f"plain weights.*--weights-key \\S*{key}"):
        assert models.load(saved(content), **STATED)(IMAGES).equal(PLAIN(IMAGES))
    assert models.load(saved(content), **STATED, weights_key=key)(IMAGES).equal(AVERAGED(IMAGES))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ({"first": under(""), "second": under("", AVERAGED)}, "--weights-key KEY.*first, second"),
        (under("body.") | {"head.weight": torch.ones(4, 10)}, "other layers, such as head.weight"),
        (under("") | {"9.weight": torch.ones(4, 10)}, "no network here.*convnet-16"),
        ({"epoch": 3}, "holds no network's weights"),
    ],
)
def test_where_the_keys_cannot_tell_it_asks(content, cause, saved):
    with pytest.raises(ValueError, match=cause):
        models.load(saved(content))


def test_a_normalisation_is_stored_stated_or_said_to_be_assumed(saved):
    with pytest.warns(UserWarning, match=r"fast-mnist.*Assumed no normalisation.*--mean and --std"):
        assert models.load(saved(under("")))(IMAGES).equal(PLAIN.network(IMAGES))
    with warnings.catch_warnings(action="error"):
        assert models.load(saved(under("")), "fast-mnist", **STATED)(IMAGES).equal(PLAIN(IMAGES))
    for content in (
        under("") | {"mu": torch.tensor([0.5]), "sigma": torch.tensor([0.25])},
        under("1.") | {"0.mean": torch.tensor(127.5), "0.std": torch.tensor(63.75)},
        {"net": under(""), "mean": [0.5], "std": [0.25]},
    ):
        assert models.load(saved(content))(IMAGES).equal(PLAIN(IMAGES))


@pytest.mark.parametrize(
    ("mean", "std", "cause"), [(0.5, None, "both"), (125, 63, "by 255"), (0, 0, "above 0"), ([0, 0], 1, "channel")]
)
def test_a_normalisation_that_cannot_be_meant_is_refused(mean, std, cause, saved):
    with pytest.raises(ValueError, match=cause):
        models.load(saved(under("")), mean=mean, std=std)


def test_a_whole_model_is_named_and_its_remedy_works(tmp_path):
    torch.save({"epoch": 1, "net": PLAIN.network}, path := tmp_path / "it's.pt")
    with pytest.raises(ValueError, match="whole model") as refusal:
        models.load(path)
    assert "damaged" not in str(refusal.value)
    exec(shlex.split(str(refusal.value).splitlines()[-1])[-1], {})
    assert models.load(f"{path}.weights.pt", **STATED)(IMAGES).equal(PLAIN(IMAGES))


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"\x08\x09\x12\x07pytorch", "ONNX"),
        (b"\x89HDF\r\n\x1a\n", "Keras"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (bytes(8) + bytes.fromhex("57fb808b247547db"), "TensorFlow graph or checkpoint"),
        (b"PK\x03\x04", "damaged"),
        (None, "Keras"),
    ],
)
def test_other_files_are_known_by_their_content(start, name, tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr("model.weights.h5", "")
    if start:
        (tmp_path / "model").write_bytes(start)
    with pytest.raises(ValueError, match=name):
        models.load(tmp_path / "model")


def test_an_input_size_must_suit_the_network(saved):
    net = models.build(models.Spec("convnet-16", size=(40, 56))).eval()
    assert models.load(saved(net.state_dict()), input_size=(40, 56))(IMAGES).equal(net(IMAGES))
    with pytest.raises(ValueError, match=r"can't take images of \[64, 64\]"):
        models.load("fashion/madry", input_size=64)


def test_an_object_beside_the_weights_is_not_run(saved, tmp_path):
    class MakesMarker:
        def __reduce__(self):
            return exec, (f"open({str(tmp_path / 'marker')!r}, 'w')",)

    assert models.load(saved({"net": under(""), "hook": MakesMarker()}), **STATED)(IMAGES).equal(PLAIN(IMAGES))
    assert not (tmp_path / "marker").exists()


def test_a_wrapped_or_altered_model_is_saved_as_what_it_is(tmp_path):
    models.save(models.Classifier(nn.Linear(2, 2), PLAIN.spec), tmp_path / "net")
    with pytest.raises(ValueError, match=r"FILE\.py:CLASS --weights"):
        models.load(tmp_path / "net")
    models.save(nn.DataParallel(PLAIN), tmp_path / "net")
    assert models.load(tmp_path / "net")(IMAGES).equal(PLAIN(IMAGES))


def test_class_names_travel_where_format_1_has_room(saved, tmp_path):
    for dataset in ("fashion", "cifar10"):
        assert list(models.load(f"{dataset}/standard").class_names) == CLASS_NAMES[dataset]
    named = models.load(
        saved({"net": under(""), "class_to_idx": dict(zip("jihgfedcba", range(9, -1, -1), strict=True))})
    )
    models.save(named, tmp_path / "net")
    assert models.load(tmp_path / "net").class_names == tuple("abcdefghij")
    header = json.loads(safetensors.safe_open(tmp_path / "net", "pt").metadata()["advarena"])
    assert header["format"] == 1
    assert list(header["spec"]) == ["architecture", "classes", "channels", "size", "mean", "std"]
