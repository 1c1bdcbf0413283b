"""TensorFlow's checkpoints. It reads V1, V2 and object-based ones, and writes V2, with no graph in between."""

import hashlib
import math
import os
import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ...harness.common.errors import ArenaError
from .formats import Variable
from .object_graph import OBJECT_GRAPH, with_new_keys

# Nothing is computed here, so TensorFlow need not report on kernels or look for a GPU.
for _name, _value in {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", "CUDA_VISIBLE_DEVICES": "-1"}.items():
    os.environ.setdefault(_name, _value)
try:
    import tensorflow as tf
    from tensorflow.python.eager.context import eager_mode
except ImportError as error:
    raise ArenaError("TensorFlow's checkpoints need TensorFlow: install advarena with its extra, as '.[tf]'") from error

SHARD_BYTES = 2**29  # the most that is in memory at once, bar one larger variable


class TensorFlowCheckpoint:
    def __init__(self, path: Path) -> None:
        # TensorFlow reads a prefix as a pattern, so "run[1]/model" would be "run1/model". Hence a descriptor.
        if re.search(r"[*?[\\]", path.name.replace("-?????-of-", "")):
            raise ArenaError(f"TensorFlow can't read a checkpoint called {path.name}: take out any *, ?, [ or \\")
        weakref.finalize(self, os.close, folder := os.open(path.parent, os.O_PATH))
        self.path, self.prefix = path, f"/proc/self/fd/{folder}/{path.name}"
        with self._explained():
            reader = tf.train.load_checkpoint(self.prefix)
            self.dtypes, shapes = reader.get_variable_to_dtype_map(), reader.get_variable_to_shape_map()
            self.graph = reader.get_tensor(OBJECT_GRAPH) if OBJECT_GRAPH in shapes else None
        names = sorted(shapes.keys() - {OBJECT_GRAPH})
        self.variables = {name: Variable(self.dtypes[name].name, tuple(shapes[name])) for name in names}

    @staticmethod
    def files_at(path: Path) -> list[Path]:
        part = re.compile(re.escape(path.name) + r"(|\.data-\d+-of-\d+|\.index)")
        return sorted(file for file in path.parent.glob("*") if part.fullmatch(file.name))

    def fingerprints(self) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for names in self._shards(list(self.variables)):
            with self._explained():
                found |= dict(zip(names, map(_fingerprint, self._read(names)), strict=True))
        return found

    def write(self, renamed: dict[str, str], path: Path, replacing: list[Path]) -> None:
        shards = self._shards(list(renamed))
        # With another number of shards, the new files have other names, and the old checkpoint lasts to the end.
        if any(file.name.endswith(f"-of-{len(shards):05d}") for file in replacing) and len(shards[0]) > 1:
            shards[:1] = [shards[0][:1], shards[0][1:]]
        parts = [str(path.with_name(f".part-{number}")) for number in range(len(shards))]
        graph = {OBJECT_GRAPH: with_new_keys(self.graph, renamed)} if self.graph else {}
        with self._explained():
            for part, names in zip(parts, shards, strict=True):
                _save(
                    part, {renamed[name]: tensor for name, tensor in zip(names, self._read(names), strict=True)} | graph
                )
                graph = {}
            tf.raw_ops.MergeV2Checkpoints(
                checkpoint_prefixes=parts, destination_prefix=str(path), delete_old_dirs=False
            )

    def _shards(self, names: list[str]) -> list[list[str]]:
        shards: list[list[str]] = []
        room = -1
        for name in names:
            size = math.prod(self.variables[name].shape) * (self.dtypes[name].size or 1)
            if size > room:
                shards.append([])
                room = SHARD_BYTES
            shards[-1].append(name)
            room -= size
        return shards

    def _read(self, names: list[str]) -> list[Any]:
        dtypes = [self.dtypes[name] for name in names]
        with self._explained():
            slices = [""] * len(names)
            return list(
                tf.raw_ops.RestoreV2(prefix=self.prefix, tensor_names=names, shape_and_slices=slices, dtypes=dtypes)
            )

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with eager_mode(), tf.device("cpu"):  # also in a program that builds graphs
                yield
        except (tf.errors.OpError, ValueError, IndexError) as error:
            cause = str(getattr(error, "message", error)).replace(self.prefix, str(self.path))
            raise ArenaError(f"TensorFlow failed on {self.path}: {cause}") from error


def _save(prefix: str, tensors: dict[str, Any]) -> None:
    slices = [""] * len(tensors)
    tf.raw_ops.SaveV2(
        prefix=prefix, tensor_names=list(tensors), shape_and_slices=slices, tensors=list(tensors.values())
    )


def _fingerprint(tensor: Any) -> bytes:
    if tensor.dtype in (tf.string, tf.variant):
        return hashlib.sha256(tf.io.serialize_tensor(tensor).numpy()).digest()
    return hashlib.sha256(np.asarray(tensor._numpy()).reshape(-1).view(np.uint8).data).digest()  # numpy() would copy
