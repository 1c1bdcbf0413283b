"""Keras's two ways to lay out weights in HDF5: what each variable is called, and what a renaming changes."""

import itertools
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ...harness.common.errors import ArenaError


@dataclass
class Changes:
    """By paths in the source. What lies below a path moves with it, and None leaves it out."""

    moves: dict[str, str | None] = field(default_factory=dict)
    attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    layers: dict[str, str] = field(default_factory=dict)


class Legacy:
    """Keras 1 and 2, and any whole model in .h5. A variable is LAYER/WEIGHT, and attributes list the names of both."""

    def __init__(self, root: Any) -> None:
        self.root, self.folder = root.name, root.name.rstrip("/")
        self.layers = {layer: _listed(root[layer], "weight_names") for layer in _listed(root, "layer_names")}
        names = (f"{layer}/{weight}" for layer, weights in self.layers.items() for weight in weights)
        self.paths = {name: f"{self.folder}/{name}" for name in names}

    def changes(self, renamed: dict[str, str]) -> Changes:
        changes, listed = Changes(), []
        for layer, weights in self.layers.items():
            kept = [
                _split(renamed[name], layer, weight) for weight in weights if (name := f"{layer}/{weight}") in renamed
            ]
            new = _one_name(layer, {new for new, _ in kept})
            changes.moves[path := f"{self.folder}/{layer}"] = f"{self.folder}/{new}" if kept or not weights else None
            changes.attributes[path] = {"weight_names": [weight.encode() for _, weight in kept]}
            if kept or not weights:
                listed.append(new)
                changes.layers[layer] = new
        _check_apart(listed)
        changes.attributes[self.root] = {"layer_names": [layer.encode() for layer in listed]}
        for name, path in self.paths.items():
            changes.moves[path] = f"{self.folder}/{renamed[name]}" if name in renamed else None
        return changes


class ByPlace:
    """Keras 3. It finds a layer by the attribute that holds it, or by its place in a list, where its name lies aside.

    A variable is called by those attributes and names, and its number in its layer.
    """

    def __init__(self, file: Any) -> None:
        self.file = file
        self.steps: dict[str, list[tuple[str, str]]] = {}  # each with the path that it stands for
        self._walk(file, [])
        self.paths = {name: steps[-1][1] for name, steps in self.steps.items()}

    def _walk(self, group: Any, steps: list[tuple[str, str]]) -> None:
        for key, item in group.items():
            if not hasattr(item, "keys"):
                name = "/".join(step for step, _ in [*steps, (key, "")])
                if self.steps.setdefault(name, [*steps, (key, item.name)])[-1][1] != item.name:
                    raise ArenaError(f"two of its variables are called {name}")
            elif key in ("vars", "layers"):
                self._walk(item, steps)
            elif "optimizer" not in key and key != "metrics":  # whose state stays as it is
                self._walk(item, [*steps, (self._name_aside(item.name) or key, item.name)])

    def _is_listed(self, path: str) -> bool:
        parent = self.file[path].parent
        return bool(parent.name != "/" and "vars" not in parent)

    def _name_aside(self, path: str) -> str | None:
        layer = self.file[path]
        return layer["vars"].attrs.get("name") if self._is_listed(path) and "vars" in layer else None

    def changes(self, renamed: dict[str, str]) -> Changes:
        changes = Changes(moves={path: None for name, path in self.paths.items() if name not in renamed})
        wishes: dict[tuple[str, str], set[str]] = {}
        for old, new in renamed.items():
            if new.count("/") != old.count("/") or not all(new.split("/")):
                raise ArenaError(f"Keras 3 has no slash within a name, so {old} can't become {new}")
            for step, wish in zip(self.steps[old], new.split("/"), strict=True):
                wishes.setdefault(step, set()).add(wish)
        for (old, path), wished in wishes.items():  # parents come first
            if (new := _one_name(old, wished)) == old:
                continue
            if self._name_aside(path):
                changes.attributes[f"{path}/vars"] = {"name": new}
                changes.layers[old] = new
            elif self._is_listed(path):
                raise ArenaError(f"Keras finds {path} by its place, so {old} can't become {new}")
            else:
                changes.moves[path] = f"{moved(path.rpartition('/')[0], changes)}/{new}"
        return changes


def moved(path: str, changes: Changes) -> str | None:
    if path in changes.moves or not path.strip("/"):
        return changes.moves.get(path, path)
    parent, _, name = path.rpartition("/")
    return None if (above := moved(parent, changes)) is None else f"{above}/{name}"


def _listed(group: Any, attribute: str) -> list[str]:
    """A long list is kept in numbered parts."""
    numbered = itertools.takewhile(group.attrs.__contains__, (f"{attribute}{n}" for n in itertools.count()))
    parts = [attribute] if attribute in group.attrs else numbered
    return [name.decode() if isinstance(name, bytes) else name for part in parts for name in group.attrs[part]]


def _split(new: str, layer: str, weight: str) -> tuple[str, str]:
    """Either name may have slashes of its own."""
    if new.endswith(f"/{weight}"):
        return new.removesuffix(f"/{weight}"), weight
    steps = new.split("/")
    if len(steps) < 2 or not all(steps):
        raise ArenaError(f"a Keras variable is called LAYER/WEIGHT, so {layer}/{weight} can't become {new}")
    count = layer.count("/") + 1 if new.startswith(f"{layer}/") else max(1, len(steps) - weight.count("/") - 1)
    return "/".join(steps[:count]), "/".join(steps[count:])


def _one_name(layer: str, wished: set[str]) -> str:
    if len(wished) > 1:
        raise ArenaError(f"the variables of {layer} must stay together, not go to {' and '.join(sorted(wished))}")
    return min(wished, default=layer)


def _check_apart(layers: list[str]) -> None:
    if twice := [name for name, count in Counter(layers).items() if count > 1]:
        raise ArenaError(f"two layers would both be called {twice[0]}")
