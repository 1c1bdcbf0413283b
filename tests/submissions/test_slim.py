import json
import shutil
import subprocess
import sys

import pytest

from advarena.harness import api
from tests.arenas import advarena

SMALL_NETWORKS = """
from advarena.submissions.slim import slim, tf
from tf_slim.nets import inception_v3, resnet_v2

def inception(images, classes, is_training, scope):
    with tf.variable_scope(scope), slim.arg_scope([slim.batch_norm], is_training=is_training, decay=0.9):
        features, points = inception_v3.inception_v3_base(images, "Conv2d_2b_3x3", depth_multiplier=0.5, scope="Base")
        points["AuxLogits"] = slim.fully_connected(slim.flatten(points["Conv2d_1a_3x3"]), classes, None)
        return slim.fully_connected(slim.flatten(features), classes, None), points

def resnet(images, classes, is_training, scope):
    blocks = [resnet_v2.resnet_v2_block(f"block{n}", base_depth=12 * n, num_units=1, stride=2) for n in (1, 2)]
    with slim.arg_scope([slim.batch_norm], decay=0.9):
        return resnet_v2.resnet_v2(images, blocks, classes, is_training, scope=scope)
"""
TRAIN = """
import numpy as np, small
from small import slim, tf
from advarena.harness.arena.settings import Settings
from advarena.tools.cli.app import app
from advarena.tools.datasets.arrays import load_arrays

data = load_arrays(Settings())
pixels = np.repeat(data.pixels, 3, 3) / 127.5 - 1
arg_scopes = {"inception": small.inception_v3.inception_v3_arg_scope, "resnet": small.resnet_v2.resnet_arg_scope}
for name, arg_scope in arg_scopes.items():
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(0)
        images, labels = tf.placeholder(tf.float32, [None, 28, 28, 3]), tf.placeholder(tf.int64, [None])
        with slim.arg_scope(arg_scope()):
            logits, points = getattr(small, name)(images, 10, True, "Net")
        heads = [tf.reshape(logits, [-1, 10]), points.get("AuxLogits", tf.reshape(logits, [-1, 10]))]
        loss = sum(tf.losses.sparse_softmax_cross_entropy(labels, head) for head in heads)
        step = [tf.train.AdamOptimizer(0.004).minimize(loss), tf.get_collection(tf.GraphKeys.UPDATE_OPS)]
        session.run(tf.global_variables_initializer())
        for rows in np.random.default_rng(0).integers(1000, size=(200, 50)):
            session.run(step, {images: pixels[rows], labels: data.labels[rows]})
        tf.train.Saver().save(session, f"./trained/{name}")
    for scope in ("A", "B"):
        flags = f"--checkpoint_dir=trained/{name} --output_dir={scope}{name} --exclude_slots --replace_from=Net"
        app(["rename-variables", *flags.split(), f"--replace_to={scope}{name}"], standalone_mode=False)
"""
TWO_INCEPTIONS = """
import numpy as np
from advarena.submissions import slim
from advarena.tools.cli.app import app

tf, home = slim.tf, "tf_slim.nets.inception_v3:inception_v3"
picture = np.random.default_rng(0).random((1, 299, 299, 3))
images = tf.placeholder(tf.float32, [None, 299, 299, 3])
heads, alone = slim.Network(home, f"{home}_arg_scope", "InceptionV3", "").outputs(images), []
with tf.Session() as session:
    saver, fresh = tf.train.Saver(), tf.global_variables_initializer()
    for name in ("adv", "ens4"):
        session.run(fresh)
        alone.append(session.run(heads, {images: picture}))
        saver.save(session, f"./{name}.ckpt", write_meta_graph=False)

tf.reset_default_graph()
images, networks = tf.placeholder(tf.float32, [None, 299, 299, 3]), []
for name, scope in (("adv", "NipsInceptionV3"), ("ens4", "Nips04InceptionV3")):
    flags = f"--checkpoint_dir={name}.ckpt --output_dir=nips_{name}.ckpt --replace_from=InceptionV3"
    app(["rename-variables", *flags.split(), f"--replace_to={scope}"], standalone_mode=False)
    networks.append(slim.Network(home, f"{home}_arg_scope", scope, f"nips_{name}.ckpt"))
heads = [network.outputs(images) for network in networks]
together = np.array(slim.restored(networks).run(heads, {images: picture}))
assert together.shape == (2, 2, 1, 1000) and np.abs(together[0] - together[1]).max() > np.abs(together).max() / 2
np.testing.assert_allclose(together, alone, atol=np.abs(together).max() / 1e4)
"""


def python(script, folder):
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr[-3000:]


def listed(copy, name, **more):
    arg_scope = {"inception": "inception_v3:inception_v3_arg_scope", "resnet": "resnet_v2:resnet_arg_scope"}[name]
    names = {"function": f"small:{name}", "arg_scope": f"tf_slim.nets.{arg_scope}"}
    return names | {"scope": copy + name, "checkpoint": copy + name, "size": 28, "classes": 10} | more


@pytest.mark.xdist_group("slim")
def test_the_three_examples_play_against_torch_entries(tmp_path):
    shared, arena = tmp_path / "shared", tmp_path / "arena"
    shared.mkdir()
    (shared / "small.py").write_text(SMALL_NETWORKS)
    python(TRAIN, shared)
    advarena("init", arena)
    playing = {"noop", "fgsm", "plain"}
    for baseline in (arena / "submissions" / "baselines").iterdir():
        if baseline.name not in playing:
            shutil.rmtree(baseline)
    (arena / "arena.toml").write_text("images = 60\nepsilons = [32]")
    networks = [
        listed("A", "resnet", noise=False),
        listed("A", "inception"),
        listed("B", "inception"),
        listed("B", "resnet"),
    ]
    for kind in ("attack", "targeted_attack", "defense"):
        advarena("new", kind, kind, arena, "--tf-slim")
        entry = shutil.copytree(shared, arena / "submissions" / kind, dirs_exist_ok=True)
        metadata = json.loads((entry / "metadata.json").read_text())
        (entry / "metadata.json").write_text(json.dumps(metadata | {"networks": networks}))

    api.run(arena)
    assert all(row["verdict"] == "ok" and not row["detail"] for row in api.verdicts(arena)), api.verdicts(arena)
    rates = {(row["attack"], row["defense"]): row["attack_rate"] for row in api.matchups(arena)}
    assert rates["baselines/noop", "defense"] < 0.25
    assert rates["attack", "defense"] > 0.7 and rates["targeted_attack", "defense"] > 0.5
    assert rates["attack", "baselines/plain"] > rates["baselines/noop", "baselines/plain"]
    assert rates["baselines/fgsm", "defense"] > rates["baselines/noop", "defense"]


def test_two_full_inceptions_are_restored_side_by_side(tmp_path):
    python(TWO_INCEPTIONS, tmp_path)
