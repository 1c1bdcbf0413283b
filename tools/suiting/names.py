"""Matching a dataset's classes with a model's, by name."""

import re
from collections.abc import Sequence

import torch
from torch import nn

from ...harness.common.files import some_of
from ...harness.datasets.class_names import labels_by_name
from ...models import Classifier
from ...models.own.wrapper import OwnClassifier


def are_names(names: Sequence[str] | None) -> bool:
    return not all(map(str.isdecimal, names or ()))


def places(names: Sequence[str], among: Sequence[str]) -> dict[int, int]:
    """Where each of `names` is, if it is there. The stricter spelling has the last word."""
    if list(names) == list(among):
        return dict(enumerate(range(len(names))))
    found: dict[int, int] = {}
    for spell in (str, _bare, lambda name: _bare(re.split(r"[/,]", name)[0])):
        rest = {index: spell(name) for index, name in enumerate(names) if index not in found}
        taken, once = set(found.values()), len(set(rest.values())) == len(rest)
        labels = labels_by_name(rest.values(), {i: spell(name) for i, name in enumerate(among) if i not in taken})
        found |= {index: labels[name] for index, name in rest.items() if name in labels and once}
    return found


def difference(names: Sequence[str], among: Sequence[str], found: dict[int, int]) -> str:
    unknown = [name for index, name in enumerate(names) if index not in found]
    taken = set(found.values())
    unused = [name for index, name in enumerate(among) if index not in taken]
    return f"lacks {some_of(unknown, 10)}" + (f", and has {some_of(unused, 10)} instead" if unused else "")


def reorder(model: Classifier, first: Sequence[int]) -> None:
    """Put these outputs first, in this order. The others stay, so that giving one of them is still a mistake."""
    order = list(dict.fromkeys([*first, *range(model.spec.classes)]))
    if isinstance(model, OwnClassifier):
        model.order = [model.order[index] for index in order] if model.order else order
    else:
        with torch.no_grad():
            for tensor in _heads(model.network).parameters():
                if len(tensor) == len(order):
                    tensor.copy_(tensor[order])
    model.class_names = model.class_names and tuple(model.class_names[index] for index in order)


def _heads(network: nn.Module) -> nn.Module:
    if get_heads := getattr(network, "get_classifier", None):  # timm's, which may have two
        return nn.ModuleList(found if isinstance(found := get_heads(), tuple) else [found])
    return nn.ModuleList([part for part in network.modules() if isinstance(part, nn.Linear)][-1:])


def _bare(name: str) -> str:
    """Without a folder's leading number, punctuation or a plural."""
    return re.sub(r"^\d+[\W_]+(?=\D)|[\W_]|s$", "", name.casefold()) or name
