"""`evaluate` against standard AutoAttack."""

from collections.abc import Iterator
from functools import partial

from torch import Tensor, nn

from ... import attacks
from ...attacks.checks import check_norm
from .common import Row, matches, timed


class Scaled(nn.Module):
    """The same classifier, with logits so large that cross-entropy has no gradient."""

    def __init__(self, model: nn.Module, factor: float) -> None:
        super().__init__()
        self.model, self.factor = model, factor

    def forward(self, images: Tensor) -> Tensor:
        logits: Tensor = self.model(images)
        return logits * self.factor


def compare(model: nn.Module, images: Tensor, labels: Tensor, eps: float, norm: str = "linf") -> Iterator[Row]:
    check_norm("autoattack", norm)
    for attack in ("ladder", "autoattack"):
        result, seconds = timed(partial(attacks.evaluate, model, images, labels, eps=eps, norm=norm, attack=attack))
        robust = matches(model, result.adversarial, labels)  # counted afresh, not taken on trust
        yield {"attack": attack, "images": len(images), "left robust": robust, "seconds": round(seconds, 1)}
