"""Reading pickled arrays, as in ti_500K_pseudo_labeled.pickle. Nothing that the file names is imported or called."""

import math
import pickle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...harness.common.errors import ArenaError


class _Call:
    """Stands in for whatever the file asks for, and only notes what it was given."""

    name = ""
    arguments: tuple[Any, ...] = ()
    state: Any = None

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state

    def __setitem__(self, key: Any, value: Any) -> None:
        pass

    def extend(self, values: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> type:
        return type("Call", (_Call,), {"name": name})


def read_pickled_arrays(path: Path, *names: str) -> list[NDArray[Any]]:
    try:
        with path.open("rb") as file:
            content = _Unpickler(file, encoding="latin1").load()
        if not isinstance(content, dict) or not content.keys() >= set(names):
            found = ", ".join(map(str, content)) if isinstance(content, dict) else "no dict"
            raise ArenaError(f"{path} needs a dict with {' and '.join(names)}, but has {found:.200}")
        return [_array(content[name]) for name in names]
    except ArenaError, OSError:
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ArenaError(f"{path} is not a pickle of plain arrays: {error!r:.200}") from error


def _array(value: Any) -> NDArray[Any]:
    if isinstance(value, list):
        return np.array([item if isinstance(item, int) else _array(item) for item in value])
    if value.name == "_reconstruct":
        _, shape, kind, is_fortran, raw = value.state
    elif value.name == "_frombuffer":  # protocol 5, which may list the axes in the order that they lie in memory
        raw, kind, shape, order, *axes = value.arguments
        if order == "K":
            return _numbers(raw, kind, shape, "C").transpose(*axes)
        is_fortran = order == "F"
    elif value.name == "scalar":
        (kind, raw), shape, is_fortran = value.arguments, (), False
    else:
        raise ValueError(f"it asks for {value.name}")
    return _numbers(raw, kind, shape, "F" if is_fortran else "C")


def _numbers(raw: Any, kind: _Call, shape: tuple[int, ...], order: Any) -> NDArray[Any]:
    dtype = np.dtype(str(kind.arguments[0])).newbyteorder(kind.state[1])
    if dtype.kind not in "uif":
        raise ValueError(f"it holds {dtype}, not numbers")
    if isinstance(raw, _Call):  # before protocol 3, bytes are written as a call that encodes a string
        raw = raw.arguments[0] if raw.arguments else ""
    raw = raw.encode("latin1") if isinstance(raw, str) else raw
    return np.frombuffer(raw, dtype, math.prod(shape)).reshape(shape, order=order)
