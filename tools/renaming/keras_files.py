"""Keras's .keras, .weights.h5 and .h5 files. Keras itself is not loaded, so no code in a model is run."""

import hashlib
import re
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...harness.common.errors import ArenaError
from ...models.published.other_formats import HDF5
from .formats import OneFile, Variable
from .keras_config import with_new_layers
from .keras_layouts import ByPlace, Changes, Legacy, moved

try:
    import h5py
except ImportError as error:
    raise ArenaError("Keras's files need h5py: pip install h5py") from error

WEIGHTS, CONFIG = "model.weights.h5", "config.json"  # in a .keras archive
CONFIGS = ("model_config", "training_config")  # attributes of a whole model in .h5


class KerasFile(OneFile):
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.is_archive = file.read(len(HDF5)) != HDF5
        with self._opened() as (file, layout):
            self.variables = {name: Variable(str(file[at].dtype), file[at].shape) for name, at in layout.paths.items()}
        if not self.variables:
            raise ArenaError(f"{path} holds no Keras variables")

    def fingerprints(self) -> dict[str, bytes]:
        with self._opened() as (file, layout):
            return {name: hashlib.sha256(np.asarray(file[at]).tobytes()).digest() for name, at in layout.paths.items()}

    def write(self, renamed: dict[str, str], path: Path, replacing: list[Path]) -> None:
        weights = path.with_name(f"{path.name}.weights") if self.is_archive else path
        with self._opened() as (file, layout), h5py.File(weights, "w") as copy:
            _copy(file, copy, changes := layout.changes(renamed))
        if not self.is_archive:
            return
        with zipfile.ZipFile(self.path) as source, zipfile.ZipFile(path, "w") as archive:
            for name in source.namelist():
                if name == WEIGHTS:
                    archive.write(weights, name)
                elif name == CONFIG:
                    archive.writestr(name, with_new_layers(source.read(name), changes.layers))
                else:
                    with source.open(name) as old, archive.open(name, "w", force_zip64=True) as new:
                        shutil.copyfileobj(old, new)

    @contextmanager
    def _opened(self) -> Iterator[tuple[Any, Legacy | ByPlace]]:
        with ExitStack() as stack:
            try:
                held = stack.enter_context(zipfile.ZipFile(self.path)).open(WEIGHTS) if self.is_archive else self.path
                file = stack.enter_context(h5py.File(held))
                if outside := file.visititems_links(partial(_if_outside, file)):
                    raise ArenaError(f"{outside} is a link or lies in another file, which Keras never writes")
                root = file.get("model_weights", file)
                layout = Legacy(root) if {"layer_names", "layer_names0"} & set(root.attrs) else ByPlace(file)
            except (OSError, KeyError, zipfile.BadZipFile) as error:
                raise ArenaError(
                    f"{self.path} is damaged, or keeps its weights otherwise than in HDF5: {error}"
                ) from error
            yield file, layout


def _if_outside(file: Any, name: str, link: object) -> str | None:
    """Following it could copy any of the user's files into the output."""
    if not isinstance(link, h5py.HardLink):
        return name
    return name if isinstance(item := file[name], h5py.Dataset) and (item.external or item.is_virtual) else None


def _copy(source: Any, copy: Any, changes: Changes) -> None:
    """Into a new file, since HDF5 keeps the bytes of whatever is deleted."""

    def carry_over(_: str, item: Any) -> None:
        if (path := moved(item.name, changes)) is None:
            return
        if isinstance(item, h5py.Dataset):
            copy.copy(item, path)
        elif item.attrs or not len(item) or item.name in changes.attributes:  # the others come with their members
            new = changes.attributes.get(item.name, {})
            kept = {key: value for key, value in item.attrs.items() if re.sub(r"\d+$", "", key) not in new}
            configs = {key: with_new_layers(kept[key], changes.layers) for key in CONFIGS if key in kept}
            copy.require_group(path).attrs.update(kept | new | configs)

    carry_over("", source)
    source.visititems(carry_over)
