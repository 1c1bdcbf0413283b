"""How pixels were normalised in training: as a file stores it, or as people usually do it."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch


class Normalisation(NamedTuple):
    mean: Sequence[float]
    std: Sequence[float]

    def options(self) -> str:
        mean, std = (",".join(f"{value:.4g}" for value in values) for values in self)
        return f"--mean {mean} --std {std}"


NONE = Normalisation((0.0,), (1.0,))
CIFAR10 = Normalisation((0.4914, 0.4822, 0.4465), (0.2471, 0.2435, 0.2616))
CIFAR100 = Normalisation((0.5070751592, 0.4865488733, 0.4409178434), (0.2673342859, 0.2564384629, 0.2761504713))
CIFAR100_ROUNDED = Normalisation((0.5071, 0.4865, 0.4409), (0.2673, 0.2564, 0.2762))
SELECTION = Normalisation(CIFAR10.mean, (0.2470, 0.2435, 0.2616))
EVERYWHERE = [NONE, Normalisation((0.5,), (0.5,)), Normalisation((0.5,), (0.25,)), Normalisation((0.0,), (1 / 255,))]
USUAL = {  # by the number of channels
    1: [*EVERYWHERE, Normalisation((0.1307,), (0.3081,)), Normalisation((0.286,), (0.353,))],  # MNIST, Fashion-MNIST
    3: [
        *EVERYWHERE,
        Normalisation(CIFAR10.mean, (0.2023, 0.1994, 0.2010)),  # not CIFAR-10's deviation, but the most copied
        CIFAR10,
        CIFAR100,
        Normalisation((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),  # ImageNet
    ],
}
STORED = re.compile(r"(?!.*running_)(.*[._])?(mean|mu|std|sigma)")


def stored_in(items: Mapping[str, Any], channels: int) -> tuple[Normalisation | None, set[str]]:
    """The one mean and deviation among a model's buffers or a checkpoint's items, and the keys that hold them."""
    found: set[Normalisation] = set()
    keys: set[str] = set()
    for key in items:
        if (match := STORED.fullmatch(key)) and match[2] in ("mean", "mu"):
            partner = (match[1] or "") + ("std" if match[2] == "mean" else "sigma")
            mean, std = (_numbers(items.get(name)) for name in (key, partner))
            if {len(mean), len(std)} <= {1, channels} and min(std) > 0:
                scale = 255 if max(mean) > 1 else 1  # for 8-bit pixels
                found.add(Normalisation(*(tuple(value / scale for value in values) for values in (mean, std))))
                keys |= {key, partner}
    return (found.pop(), keys) if len(found) == 1 else (None, set())


def _numbers(value: Any) -> list[float]:
    values = value.flatten()[:5].tolist() if isinstance(value, torch.Tensor) else value
    values = values if isinstance(values, list | tuple) else [values]
    return list(values) if all(isinstance(item, int | float) for item in values) else []
