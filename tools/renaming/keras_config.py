"""A whole Keras model describes its layers in JSON, which must follow a renaming."""

import json
from collections import Counter
from typing import Any

from ...harness.common.errors import ArenaError

NAMING_LAYERS = ("inbound_nodes", "keras_history", "input_layers", "output_layers")
BY_OUTPUT = ("loss", "loss_weights", "metrics", "weighted_metrics")


def with_new_layers(text: str | bytes, layers: dict[str, str]) -> str:
    return json.dumps(_renamed(json.loads(text), layers, ""))


def _renamed(value: Any, layers: dict[str, str], under: str) -> Any:
    """Only where a layer is meant: one may well be called "softmax", as its activation is."""
    if isinstance(value, str):
        return layers.get(value, value) if under in NAMING_LAYERS else value
    if isinstance(value, list):
        items = [_renamed(item, layers, under) for item in value]
        return [_with_new_name(item, layers) for item in _checked(items, layers)] if under == "layers" else items
    if not isinstance(value, dict):
        return value
    keys = layers if under in BY_OUTPUT and "class_name" not in value else {}
    is_by_name = under in ("input_layers", "output_layers")
    return {keys.get(key, key): _renamed(item, layers, under if is_by_name else key) for key, item in value.items()}


def _name_of(layer: Any) -> Any:
    return layer.get("config", {}).get("name") if isinstance(layer, dict) else None


def _checked(members: list[Any], layers: dict[str, str]) -> list[Any]:
    """Layers without weights count too."""
    names = Counter(layers.get(name, name) for name in map(_name_of, members) if name)
    if twice := [name for name, count in names.items() if count > 1]:
        raise ArenaError(f"two layers would both be called {twice[0]}")
    return members


def _with_new_name(layer: Any, layers: dict[str, str]) -> Any:
    if not (new := layers.get(_name_of(layer))):
        return layer
    return layer | {"config": layer["config"] | {"name": new}} | ({"name": new} if "name" in layer else {})
