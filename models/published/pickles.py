"""What torch.save wrote, read without running any of it."""

import argparse
import json
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from . import legacy
from .layouts import state_dicts
from .other_formats import Format

# Training scripts keep accuracies and options beside the weights. These hold data and run nothing.
NUMPY_SCALAR = np.float64(0).__reduce__()[0]
HARMLESS: list[Any] = [argparse.Namespace, NUMPY_SCALAR, (NUMPY_SCALAR, "numpy.core.multiarray.scalar"), np.dtype]
HARMLESS += [type(np.dtype(kind)) for kind in ("f4", "f8", "i4", "i8")]
OPENER = 'torch.load(FILE, "cpu", weights_only=False)'


class _Items:
    """Stands in for any class or function that a file names. Nothing is imported, and only items and state are kept."""

    def __new__(cls, *arguments: object) -> Any:
        return OrderedDict()


class _Nothing:
    """The same for NumPy's objects, whose state is no dict."""

    def __init__(self, *arguments: object) -> None: ...

    def __setstate__(self, state: object) -> None: ...


def objects_in(path: Path) -> list[str]:
    """The classes and functions that a file names, beyond PyTorch's own. Only a whole file can be searched."""
    try:
        if legacy.is_legacy(path):
            named: set[str] = set()
            legacy.read(path, lambda name: named.add(name) or _shell(name))  # type: ignore[func-returns-value]
            return sorted(named)
        return sorted(torch.serialization.get_unsafe_globals_in_checkpoint(path))
    except Exception:  # a damaged pickle can raise nearly anything
        return []


def read_weights(path: Path) -> Any:
    """Lightning's hyper-parameters, paths, callbacks and the like come back as empty shells."""
    return _load(path, [(_shell(name), name) for name in objects_in(path)] or HARMLESS)


def _shell(name: str) -> type:
    return _Nothing if name.startswith("numpy") else _Items


def read_whole(path: Path) -> Any:
    """With nothing left out, or not at all."""
    try:
        return _load(path, HARMLESS)
    except ValueError as error:
        if objects_in(path):
            raise holds_code(path, read_weights(path)) from error
        raise


def _load(path: Path, allowed: Sequence[Any]) -> Any:
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"version https://git-lfs"):
        raise ValueError(f"{path} is only a Git LFS pointer. Fetch the file itself with: git lfs pull")
    try:
        if legacy.is_legacy(path):
            named = (one if isinstance(one, tuple) else (one, f"{one.__module__}.{one.__name__}") for one in allowed)
            return legacy.read(path, ({"_codecs.encode": _latin1} | {name: one for one, name in named}).__getitem__)
        with torch.serialization.safe_globals(list(allowed)), warnings.catch_warnings(action="ignore"):
            return torch.load(path, map_location="cpu", weights_only=True, mmap=zipfile.is_zipfile(path))
    except MemoryError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        if objects_in(path) or (start.startswith(b"PK") and "Unsupported" in str(error)):
            raise holds_code(path) from error
        raise ValueError(
            f"{path} is damaged or is no PyTorch checkpoint (code in a file is never run). Was its download cut short?"
        ) from error


def _latin1(text: str, encoding: str) -> bytes:
    """How an old pickle spells bytes."""
    return text.encode("latin1")


def holds_code(path: Path, content: Any = None) -> ValueError:
    """`content` is what `read_weights` made of the file, if anything, and shows where its weights lie."""
    items = content.items() if isinstance(content, dict) else ()
    keys = [key for key, value in items if isinstance(key, str) and (hasattr(value, "_modules") or state_dicts(value))]
    opener = OPENER + "".join(f"[{json.dumps(key)}]" for key in keys[:1])
    pickled = Format("", opener=opener, weights='m.state_dict() if hasattr(m := {}, "state_dict") else m')
    foreign = [name for name in objects_in(path) if not name.startswith(("torch.", "builtins.", "__builtin__."))]
    return ValueError(
        f"{path} holds a whole model or other Python objects{f' ({foreign[0]:.80})' if foreign else ''}, whose code is "
        f"never run here. If you trust it, save the weights alone, where that code can be imported:\n"
        f"  {pickled.extracting(path)}"
    )
