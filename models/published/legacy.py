"""The format of torch.save before 1.6, in which many published weights come. Torch no longer reads it safely.

It is five pickles, of which the fourth is the content and the fifth lists its storages, and then those storages.
"""

import pickle
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, NamedTuple

import torch

MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")
DTYPES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class _View(NamedTuple):
    """A tensor is made only afterwards, so that the pickle can call nothing on it."""

    storage: tuple[str, int]  # its key, and where in it this part begins
    offset: int
    size: tuple[int, ...]
    stride: tuple[int, ...]


class _Reader(pickle._Unpickler):  # Python's own, since the one in C sizes a table by a number from the file
    def __init__(self, file: IO[bytes], stand_in: Callable[[str], Any]) -> None:
        super().__init__(file, encoding="latin1")
        self.stand_in = stand_in
        self.dtypes: dict[str, torch.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        """Nothing is imported."""
        if module in ("torch", "torch.cuda") and name in DTYPES:
            return DTYPES[name]
        if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
            return lambda *parts: _View(*parts[:4])
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda view, *_: view
        return OrderedDict if (module, name) == ("collections", "OrderedDict") else self.stand_in(f"{module}.{name}")

    def persistent_load(self, pid: Any) -> Any:
        if pid[0] == "module":  # a class, with its source
            return pid[1]
        _, dtype, key, _, _, part = pid
        self.dtypes[key] = dtype
        return key, part[1] if part else 0


def is_legacy(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(32)
    return start.startswith(b"\x80") and MAGIC in start


def read(path: Path, stand_in: Callable[[str], Any]) -> Any:
    """`stand_in` gives what to use for any other class or function that the file names."""
    with path.open("rb") as file:
        readers = [_Reader(file, stand_in) for _ in range(5)]
        *_, content, keys = [reader.load() for reader in readers]
        storages = {}
        for key in keys:
            dtype = readers[3].dtypes[key]
            size = int.from_bytes(file.read(8), "little") * dtype.itemsize
            if file.tell() + size > path.stat().st_size:
                raise EOFError
            storages[key] = torch.empty(size, dtype=torch.uint8)
            file.readinto(storages[key].numpy().data)
            storages[key] = storages[key].view(dtype) if size else torch.empty(0, dtype=dtype)
    return _with_tensors(content, storages, {})


def _with_tensors(value: Any, storages: dict[str, torch.Tensor], done: dict[int, tuple[Any, Any]]) -> Any:
    """`done` keeps what is shared shared, and ends cycles."""
    if id(value) in done:
        return done[id(value)][1]
    made = done.setdefault(id(value), (value, value))[1]
    if isinstance(value, _View):
        key, start = value.storage
        made = storages[key].as_strided(value.size, value.stride, start + value.offset)  # which checks the bounds
    elif isinstance(value, tuple):
        made = tuple(_with_tensors(item, storages, done) for item in value)
    elif isinstance(value, dict | list):
        for place in list(value) if isinstance(value, dict) else range(len(value)):
            value[place] = _with_tensors(value[place], storages, done)
    done[id(value)] = value, made
    return made
