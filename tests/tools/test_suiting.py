"""Commands stop when a model and its labels don't go together, and only then."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from advarena import models
from advarena.harness.arena.settings import Settings
from advarena.harness.common.errors import ArenaError
from advarena.tools.cli.app import app
from advarena.tools.datasets.arrays import as_images, load_arrays
from advarena.tools.suiting import answers, names

MODEL = "fashion/standard-small"
NET, DATA = models.load(MODEL), load_arrays(Settings(images=200))
RIGHT = models.predict(NET, as_images(DATA.pixels)).numpy() == DATA.labels
COMMANDS = [
    "evaluate {} --dataset d.npz",
    "certify {} --dataset d.npz",
    "post-train {} --dataset d.npz --training-set d.npz",
    "pseudo-label d.npz --labelled d.npz --test d.npz --labeller {} --out out.npz",
    "train d.npz --init {} --out out.safetensors",
]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(command):
        app(shlex.split(command), standalone_mode=False)
        return capsys.readouterr()

    return run


def clean(run, arguments):
    out, err = run(f"evaluate {arguments} --attack fgsm --eps 0 --json")
    return json.loads(out)["clean"]["correct"], err


def keep(labels=DATA.labels, rows=slice(None), **more):
    np.savez("d.npz", images=DATA.pixels[rows], labels=labels[rows], **more)


def keep_folders(called):
    for row, (picture, label) in enumerate(zip(DATA.pixels, DATA.labels, strict=True)):
        if label in called:
            Path("d", called[label]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture[..., 0]).save(Path("d", called[label], f"{row}.png"))


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_stops_at_chance(command, run):
    keep((DATA.labels + 5) % 10)
    with pytest.raises(ArenaError, match=r"no better than chance.*another order.*--allow-mismatch"):
        run(command.format(MODEL))
    assert not list(Path().glob("out*"))


def test_whoever_means_it_goes_on(run):
    keep((DATA.labels + 5) % 10)
    assert clean(run, f"{MODEL} --dataset d.npz --allow-mismatch")[0] < 10


def test_labels_off_by_one_get_the_option_that_mends_them(run):
    keep(rows=DATA.labels > 0)
    with pytest.raises(ArenaError, match=r"off by one.*--first-label 0"):
        clean(run, f"{MODEL} --dataset d.npz --images 3")
    assert clean(run, f"{MODEL} --dataset d.npz --first-label 0")[0] == RIGHT[DATA.labels > 0].sum()


def test_saved_adversarial_images_are_scored_and_keep_their_names(run):
    run(f"evaluate {MODEL} --images 100 --eps 0.3 --attack pgd --save d.npz")
    assert clean(run, f"{MODEL} --dataset d.npz")[0] == 0
    with pytest.raises(ArenaError, match=r"differ.*lacks T-shirt/top.*has airplane"):
        clean(run, "cifar10/standard --dataset d.npz")


def test_a_set_with_fewer_classes_is_never_scored_in_silence(run):
    keep(rows=DATA.labels < 4)
    correct, said = clean(run, f"{MODEL} --dataset d.npz")
    assert correct == RIGHT[DATA.labels < 4].sum() and "has 10 classes, but d.npz shows 4" in said
    keep(np.searchsorted([0, 1, 7, 8], DATA.labels), np.isin(DATA.labels, [0, 1, 7, 8]))
    with pytest.raises(ArenaError, match="labelled 2 are taken for Sneaker"):
        clean(run, f"{MODEL} --dataset d.npz")


@pytest.mark.parametrize("labels", [range(10), (1, 8, 9)])
def test_folders_are_matched_by_name_in_any_order_and_spelling(labels, run):
    spelt = ["tshirt_top", "trousers", "PULLOVER", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle-boot"]
    keep_folders({label: spelt[label] for label in labels})
    correct, said = clean(run, f"{MODEL} --dataset d")
    assert correct == RIGHT[np.isin(DATA.labels, labels)].sum() and "matched them by name" in said


def test_surrogates_are_attacked_with_their_classes_in_the_models_order(run):
    keep_folders({1: "trouser", 8: "bag"})
    command = f"evaluate {MODEL} --dataset d --images 4 --eps 0.02 --json --surrogate"
    out, err = run(f"{command} fashion/madry-small --surrogate fashion/standard")
    assert "fashion/standard numbers its classes otherwise" in err
    assert any("surrogate" in stage["attack"] for stage in json.loads(out)["attacks"])
    with pytest.raises(ArenaError, match="cifar10/standard lacks Bag"):
        run(f"{command} cifar10/standard")


def test_a_trained_model_knows_its_classes(run):
    keep_folders({1: "legs", 8: "bags"})
    run("train d --epochs 1 --out net.safetensors")
    for path in ("net.safetensors", "net.run/last.safetensors"):
        assert models.load(path).class_names == ("bags", "legs")
    Path("d/legs").rename("d/jeans")
    with pytest.raises(ArenaError, match="lacks jeans, and has legs instead"):
        clean(run, "net.safetensors --dataset d")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_wrongly_assumed_normalisation_stops_with_the_options_to_type(command, run):
    keep()
    torch.save({"net": NET.network.state_dict()}, "net.pt")
    with pytest.raises(ArenaError, match="guessed wrong") as refusal:
        run(command.format("net.pt") + " --images 5")
    options = re.search(r"--mean \S+ --std \S+", str(refusal.value))[0]
    assert options == "--mean 0.5 --std 0.25"
    assert clean(run, f"net.pt --dataset d.npz {options}")[0] == RIGHT.sum()


def test_the_other_shortcut_is_tried_too(run):
    torch.manual_seed(0)
    net = models.build(models.Spec("preact-resnet-18-wong", channels=1, size=(8, 8), mean=[0.5], std=[0.5]))
    with torch.no_grad():
        net.network.linear.bias -= models.logits(net, images := as_images(DATA.pixels[:40])).mean(0)
    keep(models.predict(net, images).numpy(), slice(40), first_label=0)
    torch.save({"state_dict": torch.nn.DataParallel(net.network).state_dict()}, "net.pt")  # as GAIRAT saves its own
    with pytest.raises(ArenaError, match=r"--architecture preact-resnet-18-wong --mean 0.5 --std 0.5  \(40 right"):
        run("evaluate net.pt --dataset d.npz --input-size 8")


def test_a_rightly_assumed_one_is_said_and_goes_on(run):
    weights = NET.network.state_dict()
    weights["0.bias"] = weights["0.bias"] - 2 * weights["0.weight"].sum((1, 2, 3))  # the same, but for the padding
    torch.save(weights | {"0.weight": 4 * weights["0.weight"]}, "net.pt")
    out, err = run("evaluate net.pt --dataset fashion --images 200 --attack fgsm --json")
    assert "Assumed no normalisation" in err and "--mean 0 --std 1" in json.loads(out)["assumed"]


def test_a_run_from_a_file_keeps_its_normalisation(run):
    keep()
    torch.save(NET.network.state_dict(), "net.pt")
    command = "train d.npz --init net.pt --epochs 1 --lr 0 --out out.safetensors --mean 0.5 --std"
    run(f"{command} 0.25")
    assert models.load("out.safetensors").spec.std == [0.25]
    Path("out.safetensors").unlink()
    with pytest.raises(ArenaError, match="holds another run"):
        run(f"{command} 0.26")


def test_a_few_images_or_a_weak_model_are_no_evidence():
    generator = torch.Generator().manual_seed(0)

    def stopped(accuracy, count, classes=10):
        draws = torch.rand(200, count, generator=generator) < accuracy
        return sum(answers.is_near_chance(hits, classes) for hits in draws) / 200

    assert stopped(0, 5) == stopped(0.2, 1000) == stopped(0.6, 1000, 2) == 0 and stopped(0.3, 50) < 0.02
    assert stopped(0, 20) == 1 and min(stopped(0.1, 100), stopped(0.5, 200, 2), stopped(0.001, 100, 1000)) > 0.9


@given(
    st.lists(st.text(min_size=1), min_size=1, unique=True).flatmap(lambda own: st.tuples(*[st.permutations(own)] * 2))
)
def test_the_same_names_are_found_in_any_order(orders):
    own, among = orders
    assert names.places(own, among) == {index: among.index(name) for index, name in enumerate(own)}
