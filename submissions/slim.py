"""For entries on TensorFlow 1 graphs and tf-slim: several checkpoints in one graph, each under a scope of its own.

The networks are listed under "networks" in the entry's metadata.json. Importing this first makes tf-slim work on a
current TensorFlow.
"""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import kit

os.environ["TF_USE_LEGACY_KERAS"] = "1"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")
tf: Any = import_module("tensorflow.compat.v1")
for _name in ("legacy_tf_layers", "legacy_tf_layers.normalization"):  # where slim's batch norm still looks
    sys.modules[f"tf_keras.{_name}"] = import_module(f"tf_keras.src.{_name}")
slim: Any = import_module("tf_slim")
tf.disable_eager_execution()

BATCH_SIZE = 16


@dataclass(frozen=True)
class Network:
    function: str  # as module:name; the module may be a file of the entry
    arg_scope: str
    scope: str  # what the checkpoint's variables begin with
    checkpoint: str
    size: int = 299
    classes: int = 1001
    weight: float = 1.0
    noise: bool = True
    options: dict[str, Any] = field(default_factory=dict)

    def outputs(self, images: Any) -> list[Any]:
        """From NHWC images in [0, 1] to the logits, and the auxiliary ones if there are any. Classes count from 0."""
        if list(images.shape[1:3]) != [self.size] * 2:
            images = tf.image.resize_bicubic(images, [self.size] * 2)
        images = tf.image.grayscale_to_rgb(images) if images.shape[3] == 1 else images
        with slim.arg_scope(resolve_name(self.arg_scope)()):
            logits, points = resolve_name(self.function)(
                2 * images - 1, self.classes, is_training=False, scope=self.scope, **self.options
            )
        heads = [logits, *([points["AuxLogits"]] if "AuxLogits" in points else [])]
        background = int(self.classes == 1001)  # slim's ImageNet models have an unused class in front
        return [tf.reshape(head, [-1, self.classes])[:, background:] for head in heads]


def networks() -> list[Network]:
    return [Network(**listed) for listed in kit.metadata()["networks"]]


def placeholders() -> tuple[Any, Any]:
    """For a batch of this job's images, and its labels."""
    channels, height, width = kit.image_shape()
    return tf.placeholder(tf.float32, [None, height, width, channels]), tf.placeholder(tf.int64, [None])


def restored(built: Sequence[Network]) -> Any:
    """A session with each network's checkpoint in it."""
    threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    session = tf.Session(config=tf.ConfigProto(intra_op_parallelism_threads=threads, inter_op_parallelism_threads=1))
    for network in built:
        variables = [variable for variable in tf.global_variables() if variable.op.name.startswith(f"{network.scope}/")]
        stored = {name for name, _ in tf.train.list_variables(network.checkpoint)}
        if missing := [variable.op.name for variable in variables if variable.op.name not in stored]:
            raise ValueError(
                f"{network.checkpoint} lacks {missing[0]}; give it that scope with advarena rename-variables"
            )
        tf.train.Saver(variables).restore(session, network.checkpoint)
    return session


def channels_last(batch: kit.Batch) -> NDArray[np.float32]:
    return batch.pixels.transpose(0, 2, 3, 1)


def sign_steps(
    batch: kit.Batch, start: NDArray[Any], gradient: Callable[[NDArray[Any]], NDArray[Any]], steps: int
) -> NDArray[Any]:
    """Both 2017 attacks climb in steps of an eighth of the budget. NHWC goes in, and the kit's NCHW comes out."""
    low, high = (np.clip(channels_last(batch) + offset, 0, 1) for offset in (-batch.eps, batch.eps))
    points: NDArray[Any] = start.clip(low, high)
    for _ in range(steps):
        points = (points + batch.eps / 8 * np.sign(gradient(points))).clip(low, high)
    return points.transpose(0, 3, 1, 2)
