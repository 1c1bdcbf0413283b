"""PyTorch's files: a state dict, or any dict with state dicts inside. The rest, such as the epoch, stays as it is."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from ...harness.common.errors import ArenaError
from ...models.published import pickles
from .formats import OneFile, Variable


class TorchFile(OneFile):
    def __init__(self, path: Path) -> None:
        self.path = path
        self.variables = {
            name: Variable(str(tensor.dtype).removeprefix("torch."), tuple(tensor.shape))
            for name, tensor in _tensors(self._load())
        }
        if not self.variables:
            raise ArenaError(f"{path} holds no state dict")

    def fingerprints(self) -> dict[str, bytes]:
        found: dict[str, bytes] = {}
        for name, tensor in _tensors(self._load()):  # a name may stand in several state dicts
            plain = tensor.int_repr() if tensor.is_quantized else tensor.detach().to_dense()
            hasher = hashlib.sha256(found.get(name, b""))
            hasher.update(plain.contiguous().flatten().view(torch.uint8).numpy().data)
            found[name] = hasher.digest()
        return found

    def write(self, renamed: dict[str, str], path: Path, replacing: list[Path]) -> None:
        content = self._load()
        for state in list(_state_dicts(content)):
            items = [
                (renamed.get(name, name), value)
                for name, value in state.items()
                if name in renamed or not isinstance(value, torch.Tensor)
            ]
            state.clear()
            state.update(items)
            if hasattr(state, "_metadata"):  # each module's version, by its path
                modules = {"": ""} | {old.rpartition(".")[0]: new.rpartition(".")[0] for old, new in renamed.items()}
                state._metadata = {new: state._metadata[old] for old, new in modules.items() if old in state._metadata}
        torch.save(content, path)

    def _load(self) -> Any:
        """Mapped, and only for as long as it is needed, so that the source and its copy are never both in memory."""
        try:
            return pickles.read_whole(self.path)
        except ValueError as error:
            raise ArenaError(str(error)) from error


def _state_dicts(content: Any) -> Iterator[Any]:
    """An optimiser's state is keyed by numbers, and so is passed over."""
    if not isinstance(content, dict) or not all(isinstance(key, str) for key in content):
        return
    inner = [state for value in content.values() for state in _state_dicts(value)]
    if inner:
        yield from {id(state): state for state in inner}.values()
    elif any(isinstance(value, torch.Tensor) for value in content.values()):
        yield content


def _tensors(content: Any) -> Iterator[tuple[str, torch.Tensor]]:
    items = (item for state in _state_dicts(content) for item in state.items())
    return ((name, value) for name, value in items if isinstance(value, torch.Tensor))
