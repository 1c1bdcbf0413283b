"""TensorFlow runs in processes of its own here: it is slow to import, and changes global state."""

import os
import subprocess
import sys
from collections import OrderedDict

import pytest
import safetensors.torch
import torch
from hypothesis import assume, given
from hypothesis import strategies as st
from torch.jit._trace import trace

from advarena.harness.common.errors import ArenaError
from advarena.tools.renaming.locating import open_checkpoint
from advarena.tools.renaming.rules import Rules, new_names
from advarena.tools.renaming.safetensors_files import SafetensorsFile
from advarena.tools.renaming.writing import write_renamed
from tests.arenas import ADVARENA, advarena

NAMES = ["Net/a/w", "Net/a/w/Adam", "Net/b.0/w", "beta1_power"]


@pytest.mark.parametrize(
    ("rules", "names"),
    [
        (Rules(exclude_slots=True, pairs=[("Net", "N\\1"), (".", "_")]), ["N\\1/a/w", "N\\1/b_0/w"]),
        (Rules(["Adam", "power"], "Net/", [(r"(\w)\.(\d)", r"\2\1")], True, "x/"), ["x/a/w", "x/0b/w"]),
    ],
)
def test_rules(rules, names):
    assert list(new_names(NAMES, rules).values()) == names


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        (Rules(pairs=[("Net", "N"), ("net", "x")]), "'net' with 'x' changes none"),
        (Rules(exclude=["Momentum"]), "matches none"),
        (Rules(pairs=[("b.0", "a")]), "Net/a/w and Net/b.0/w would both be called Net/a/w"),
        (Rules(pairs=[("(", "")], is_regex=True), "not a regular expression"),
        (Rules(remove_prefix="beta1_power"), "without a name"),
    ],
)
def test_mistakes(rules, cause):
    with pytest.raises(ArenaError, match=cause):
        new_names(NAMES, rules)


def test_slots_are_found_at_any_depth_and_their_absence_is_said_in_words():
    kept = ["model/kernel/.ATTRIBUTES/VARIABLE_VALUE", "model/optimizer_free_dense"]
    slots = ["model/optimizer/_variables/0/.ATTRIBUTES/VARIABLE_VALUE", "gan/d_optimizer/iter", "optimizer/iter"]
    assert list(new_names(kept + slots, Rules(exclude_slots=True))) == kept
    with pytest.raises(ArenaError, match=r"^--exclude_slots finds no optimiser's variables[^|\\]*$"):
        new_names(kept, Rules(exclude_slots=True))


@pytest.mark.filterwarnings("ignore")
def test_a_sound_file_of_another_format_is_named(tmp_path):
    trace(torch.nn.Linear(1, 1), torch.ones(1)).save(tmp_path / "traced.pt")
    torch.save(torch.nn.Linear(1, 1), tmp_path / "whole.pt")
    for name, kind in {"traced.pt": "TorchScript", "whole.pt": "whole model"}.items():
        with pytest.raises(ArenaError, match=f"(?s){kind}.*python -c"):
            open_checkpoint(tmp_path / name)


@given(st.sets(st.text(min_size=1), min_size=1), st.text(min_size=1))
def test_removing_a_prefix_undoes_adding_it(names, prefix):
    there = new_names(names, Rules(add_prefix=prefix))
    assume(len(there) == len(names))
    assert set(new_names(there.values(), Rules(remove_prefix=prefix)).values()) == names


def tensors():
    odd = torch.tensor([torch.nan, -0.0, 1.5])
    return OrderedDict({"module.a": odd.bfloat16(), "module.b": torch.tensor(7), "module.c": torch.zeros(0, 3)})


def bits(state):
    return {
        name: (value.dtype, value.shape, value.flatten().view(torch.uint8).tolist()) for name, value in state.items()
    }


@pytest.mark.parametrize("kind", ["safetensors", "zip", "legacy"])
def test_torch_and_safetensors_files_keep_every_bit_and_need_no_tensorflow(tmp_path, kind):
    source, output, optimiser = tmp_path / "in", tmp_path / "out", {"state": {0: {"module.step": torch.ones(())}}}
    if kind == "safetensors":
        safetensors.torch.save_file(tensors(), source, {"note": "kept"})
    else:
        content = {"epoch": 3, "state_dict": tensors(), "optimizer": optimiser}
        torch.save(content, source, _use_new_zipfile_serialization=kind == "zip")
    (tmp_path / "tensorflow.py").write_text("raise ImportError")
    before, without = source.read_bytes(), os.environ | {"PYTHONPATH": str(tmp_path)}
    advarena(
        "rename-variables", "--checkpoint_dir", source, "--output_dir", output, "--remove_prefix=module.", env=without
    )

    assert source.read_bytes() == before
    if kind == "safetensors":
        state = safetensors.torch.load_file(output)
        assert safetensors.safe_open(output, "pt").metadata() == {"note": "kept"}
    else:
        content = torch.load(output)
        state = content.pop("state_dict")
        assert content == {"epoch": 3, "optimizer": optimiser}
    assert bits(state) == {name.removeprefix("module."): value for name, value in bits(tensors()).items()}


def test_nothing_is_written_or_replaced_unasked(tmp_path, monkeypatch):
    source = tmp_path / "in.safetensors"
    safetensors.torch.save_file(tensors(), source)
    before, command = source.read_bytes(), ["rename-variables", f"--checkpoint_dir={tmp_path}", "--add_prefix=x."]
    assert "module.a -> x.module.a" in advarena(*command, "--dry_run", f"--output_dir={tmp_path / 'new'}").stdout
    assert "x.module.c\tF32\t[0, 3]" in advarena(*command, "--list").stdout
    assert "--output_dir" in advarena(*command, code=1).stderr
    assert "--overwrite" in advarena(*command, f"--output_dir={source}", code=1).stderr

    write = SafetensorsFile.write

    def faulty(self, renamed, path, replacing):
        write(self, renamed, path, replacing)
        path.write_bytes(path.read_bytes()[:-1] + b"!")

    monkeypatch.setattr(SafetensorsFile, "write", faulty)
    with pytest.raises(ArenaError, match="read back differently"):
        write_renamed(open_checkpoint(source), {"module.a": "a"}, source, into_folder=False, overwrite=True)
    assert list(tmp_path.iterdir()) == [source] and source.read_bytes() == before
    advarena(*command, f"--output_dir={source}", "--overwrite")
    assert "x.module.a" in safetensors.torch.load_file(source)


PRELUDE = """
import os, shlex, sys, numpy as np, tensorflow as tf
from advarena.tools.cli.app import app
def rename(flags): app(["rename-variables", *shlex.split(flags)], standalone_mode=False)
def read(path):
    reader = tf.train.load_checkpoint(path)
    values = {name: np.asarray(reader.get_tensor(name)) for name in reader.get_variable_to_shape_map()}
    return {n: (v.dtype, v.shape, v.tolist() if v.dtype == object else v.tobytes()) for n, v in values.items()}
"""


def in_tensorflow(script, folder, *arguments):
    command = [sys.executable, "-c", PRELUDE + script, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]


def test_every_kind_of_tensorflow_checkpoint(tmp_path):
    script = """
from advarena.tools.renaming import tensorflow_files
v1 = tf.compat.v1
def save(prefix, scope, version, sharded=False):
    with tf.Graph().as_default(), v1.Session(config=v1.ConfigProto(device_count={"CPU": 2})) as session:
        with v1.variable_scope(scope):
            halves = v1.fixed_size_partitioner(2) if version == 2 else None
            v1.get_variable("parts", [6, 2], partitioner=halves, use_resource=False)
            with tf.device("cpu:1"):
                v1.Variable([np.nan, -0.0], name="w", dtype=tf.float64)
                v1.Variable(["a", "bc"], name="words")
        v1.Variable(7, name="global_step", dtype=tf.int64)
        session.run(v1.global_variables_initializer())
        return v1.train.Saver(write_version=version, sharded=sharded).save(session, prefix)

for source, old, output, new, version in [
    ("adv_inception_v3.ckpt", "InceptionV3", "nips_adv_inception_v3.ckpt", "NipsInceptionV3", 2),
    ("ens4_adv_inception_v3.ckpt", "InceptionV3", "nips04_ens4_adv_inception_v3.ckpt", "Nips04InceptionV3", 2),
    ("inception_resnet_v2_2016_08_30.ckpt", "InceptionResnetV2", "nips_ir.ckpt", "NipsInceptionResnetV2", 1),
]:
    save("./" + source, old, version)
    rename(f"--checkpoint_dir={source} --output_dir={output} --replace_from={old} --replace_to={new}")
    assert read(output) == {name.replace(old, new): value for name, value in read(source).items()}

for folder, scope in (("run1", "Other"), ("plain", "Meant")):
    os.mkdir(folder)
    save(f"{folder}/mod\u00e8le", scope, 2)
save("plain/older", "Other", 2)
open("plain/checkpoint", "w").write(r'model_checkpoint_path: "/else/where/mod\\303\\250le"')
os.rename("plain", "run[1]")
rename("--checkpoint_dir=run[1] --output_dir=out[1]/ --add_prefix=x/")
os.rename("out[1]", "out")
assert "x/Meant/w" in read("out")

tensorflow_files.SHARD_BYTES = 50
for version in (1, 2):
    os.mkdir(f"shards{version}")
    saved = save(f"shards{version}/m", "A", version, sharded=True)
    one = next(name for name in os.listdir(f"shards{version}") if "00001-of-00002" in name)
    for number, given in enumerate(["", "m", one]):
        rename(f"--checkpoint_dir=shards{version}/{given} --output_dir=out{version}{number}/ --add_prefix=x/")
        assert read(f"out{version}{number}") == {f"x/{name}": value for name, value in read(saved).items()}
rename("--checkpoint_dir=out20/m --output_dir=out20/m --overwrite --remove_prefix=x/")
assert read("out20") == read(saved)

tf.train.Checkpoint(old=tf.train.Checkpoint(w=tf.Variable([1.5], dtype=tf.bfloat16), s=tf.Variable(2))).write("object")
rename("--checkpoint_dir=object.index --output_dir=renamed --replace_from=old --replace_to=new --exclude=/s/")
w = tf.Variable([0.0], dtype=tf.bfloat16)
tf.train.Checkpoint(new=tf.train.Checkpoint(w=w)).read("renamed").assert_consumed()
assert w[0] == 1.5
"""
    in_tensorflow(script, tmp_path)


def test_real_checkpoints(real_data, tmp_path):
    script = """
from pathlib import Path
from PIL import Image
data = Path(sys.argv[1])
for folder in (data / "checkpoints/tensorflow").iterdir():
    rename(f"--checkpoint_dir={folder} --output_dir={folder.name} --add_prefix=Nips/")
    assert all(name.startswith(("Nips/", "_CHECK")) for name in read(folder.name))
reader = tf.train.load_checkpoint("v2_mnist_regression")
W, b = (reader.get_tensor(f"Nips/regression/{name}") for name in "Wb")
sheet = np.asarray(Image.open(data / "mnist/test-0.webp").convert("L"))
x = sheet.reshape(100, 28, 100, 28).swapaxes(1, 2).reshape(-1, 784)
assert ((x / 255 @ W + b).argmax(1) == np.loadtxt(data / "mnist/test-labels.txt")).sum() == 9149
"""
    in_tensorflow(script, tmp_path, real_data)


def test_a_large_checkpoint_is_streamed(tmp_path):
    safetensors.torch.save_file({"w": torch.zeros(2**26)}, tmp_path / "in")
    command = [ADVARENA, "rename-variables", "--checkpoint_dir=in", "--output_dir=out", "--add_prefix=x"]
    subprocess.run(
        ["prlimit", f"--data={2**27}", *command],
        cwd=tmp_path,
        check=True,
        env={"OPENBLAS_NUM_THREADS": "1", "PATH": os.defpath},
    )
    assert (tmp_path / "out").stat().st_size > 2**28
