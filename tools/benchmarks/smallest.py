"""`smallest` against the minimum-norm attacks of foolbox and adv-lib, by the rules of AttackBench."""

import math
import statistics
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import torch
from torch import Tensor, nn

from ... import attacks, models
from ...attacks.least_change.attack import USUAL_PASSES
from ...harness.common.errors import ArenaError
from ...models.hardware import best_device
from .common import Row, timed

Attack = Callable[[nn.Module, Tensor, Tensor], Tensor]

INSTALL = {
    "foolbox": "pip install foolbox",
    "adv-lib": "pip install --no-deps adv-lib",  # it asks for visdom, which no longer builds
}
ORDERS = {"linf": math.inf, "l2": 2, "l1": 1, "l0": 0}
LINF_STEP = 10.0  # FMN's first step in L-inf, as in its paper


class Metered(nn.Module):
    """Counts the images that go through a model, forward and backward, and refuses more than the allowance."""

    def __init__(self, model: nn.Module, allowance: int) -> None:
        super().__init__()
        self.model, self.allowance, self.used = model, allowance, 0

    def forward(self, images: Tensor) -> Tensor:
        self._charge(images)
        logits: Tensor = self.model(images)
        if logits.requires_grad:
            logits.register_hook(self._charge)
        return logits

    def _charge(self, batch: Tensor) -> None:
        self.used += len(batch)
        if self.used > self.allowance:
            raise ArenaError(f"an attack went over its {self.allowance} passes for these images")


def compare(
    model: nn.Module, images: Tensor, labels: Tensor, norm: str, passes: int, libraries: Sequence[str]
) -> Iterator[Row]:
    """Only images that the model gets right take part, since the others add nothing to an optimality."""
    sides: dict[str, Attack] = {"smallest": partial(attacks.smallest, norm=norm, passes=min(passes, USUAL_PASSES))}
    for library in libraries:
        sides |= _peers(library, norm, passes)
    right = models.predict(model, images) == labels
    if not right.any():
        raise ArenaError("the model gets none of these images right, so there is nothing to attack")
    model = model.requires_grad_(False).to(device := best_device())  # foolbox would take the weights' gradients too
    images, labels = images[right].to(device), labels[right].to(device)
    if norm == "l0":  # the peers count channel values, so for all sides each value becomes a pixel of a tall image
        model = nn.Sequential(nn.Flatten(), nn.Unflatten(1, images.shape[1:]), model)
        images = images.flatten(1, 2)[:, None]
    results = {}
    for name, attack in sides.items():
        metered = Metered(model, passes * len(images)).eval()
        found, seconds = timed(partial(attack, metered, images, labels))
        distances = attacks.distances(model, found.detach().clamp(0, 1), images, labels, norm=norm)
        results[name] = distances, metered.used, seconds
    least = torch.stack([distances for distances, _, _ in results.values()]).amin(0)
    for name, (distances, used, seconds) in results.items():
        yield {
            "attack": name,
            "images": len(images),
            "unbroken": int(distances.isinf().sum()),
            "optimality": round(optimality(distances, least), 4),
            "median": float(f"{statistics.median(distances.tolist()):.4g}"),
            "passes": round(used / len(images)),
            "seconds": round(seconds, 1),
        }


def optimality(distances: Tensor, least: Tensor) -> float:
    """The area above the curve of accuracy against budget, as a share of that above the best curve of all sides.

    Both end at the largest finite distance in `least`.
    """
    end = least.nan_to_num(posinf=0).max()
    ours, best = (float((end - each).clamp(min=0).sum()) for each in (distances, least))
    return ours / best if best else float((distances <= least).float().mean())


def _peers(library: str, norm: str, passes: int) -> dict[str, Attack]:
    if library not in INSTALL:
        raise ArenaError(f"unknown peer {library!r}; choose from {', '.join(INSTALL)}")
    try:
        found = (_foolbox if library == "foolbox" else _adv_lib)(norm, passes)
    except ImportError as error:
        raise ArenaError(f"the peer {library} is missing. Run: {INSTALL[library]}") from error
    return {f"{library} {name}": attack for name, attack in found.items()}


def _foolbox(norm: str, passes: int) -> dict[str, Attack]:
    foolbox, steps = import_module("foolbox"), passes // 2

    def run(attack: Any, model: nn.Module, images: Tensor, labels: Tensor) -> Tensor:
        found: Tensor = attack.run(foolbox.PyTorchModel(model, (0, 1), images.device), images, labels)
        return found

    fmn = getattr(foolbox.attacks, "LInfFMNAttack" if norm == "linf" else f"{norm.upper()}FMNAttack")
    peers = {"FMN": fmn(steps=steps, max_stepsize=LINF_STEP if norm == "linf" else 1.0)}
    if norm == "l2":
        peers["DDN"] = foolbox.attacks.DDNAttack(steps=steps)
    return {name: partial(run, attack) for name, attack in peers.items()}


def _adv_lib(norm: str, passes: int) -> dict[str, Attack]:
    sys.modules.setdefault("visdom", ModuleType("visdom"))  # imported for live plots, which we don't draw
    import_module("setuptools")  # it supplies distutils, which adv-lib still imports
    library, order, steps = import_module("adv_lib.attacks"), ORDERS[norm], passes // 2
    peers: dict[str, Attack] = {
        "FMN": partial(library.fmn, norm=order, steps=steps, α_init=LINF_STEP if norm == "linf" else 1.0),
        "PDPGD": partial(library.pdpgd, norm=order, num_steps=steps, proximal_operator=23 if norm == "l0" else None),
    }
    if norm == "l2":
        peers["DDN"] = partial(library.ddn, steps=steps, levels=None)  # no other side rounds to 8 bits
    if norm == "l0":
        peers["sigma-zero"] = partial(library.sigma_zero, num_steps=steps)
    return peers
