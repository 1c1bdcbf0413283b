"""A renamed file must hold what Keras itself wrote for the same model with the new names."""

import json
import re
import tarfile
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pytest
from typer.testing import CliRunner

from advarena.harness.common.errors import ArenaError
from advarena.tools.cli.app import app


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name("keras_files") / "files.tar.xz") as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path)


def rename(source, rules):
    words = ["rename-variables", "--checkpoint_dir", source, "--output_dir", "out", *rules.split()]
    assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0


def config(text):
    return json.loads(re.sub(r'"shared_object_id": \d+', '"shared_object_id": 0', text))


def content(path):
    found = {}

    def note(name, item):
        found[name] = item[()].tolist() if isinstance(item, h5py.Dataset) else None
        for key, value in item.attrs.items():
            found[name, key] = config(value) if key.endswith("config") else np.asarray(value).astype(str).tolist()

    if zipfile.is_zipfile(path):
        archive = zipfile.Path(path)
        found["config"], path = config((archive / "config.json").read_text()), (archive / "model.weights.h5").open("rb")
    with h5py.File(path) as file:
        note("", file)
        file.visititems(note)
    return found


@pytest.mark.parametrize("suffix", [".keras", ".weights.h5", ".h5", "-2.h5", "-2-weights.h5"])
def test_layers_are_renamed_throughout(suffix):
    rename(f"old{suffix}", "--replace_from old_ --replace_to new_ --replace_from softmax --replace_to head")
    assert content("out") == content(f"new{suffix}") != content(f"old{suffix}")


def test_an_excluded_layer_is_gone_and_a_prefix_may_have_a_slash():
    rename("old-2-weights.h5", "--exclude ^softmax --add_prefix Net/")
    after = content("out")
    assert after["", "layer_names"] == ["images", "Net/old_conv", "Net/norm", "flat"]
    assert after["Net/old_conv/old_conv/kernel:0"] == content("old-2-weights.h5")["old_conv/old_conv/kernel:0"]
    assert b"softmax" not in Path("out").read_bytes()


@pytest.mark.parametrize(
    ("source", "rules", "cause"),
    [
        ("old.keras", "--add_prefix Net/", "no slash"),
        ("old.keras", "--replace_from norm --replace_to flat", "two layers would both be called flat"),
        ("old.weights.h5", "--replace_from /0 --replace_to /kernel", "by its place"),
        ("old-2.h5", "--replace_from norm/norm/beta --replace_to other/norm/beta", "must stay together"),
        ("old-2-weights.h5", "--replace_from norm/ --replace_to softmax/", "both be called softmax"),
        ("cut.h5", "--list", "damaged"),
        ("linked.h5", "--list", "is a link"),
        ("outside.h5", "--list", "in another file"),
    ],
)
def test_what_keras_could_not_load_is_refused(source, rules, cause):
    Path("cut.h5").write_bytes(Path("old.h5").read_bytes()[:999])
    with h5py.File("linked.h5", "w") as linked, h5py.File("outside.h5", "w") as outside:
        linked["layers"] = h5py.ExternalLink("old.weights.h5", "layers")
        outside.create_dataset("vars/0", (4,), "u1", external=[("cut.h5", 0, 4)])
    with pytest.raises(ArenaError, match=cause):
        rename(source, rules)
    assert not Path("out").exists()
