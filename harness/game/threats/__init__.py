"""How large is a change, and how is it brought into the budget?"""

from typing import Any, Protocol

from pydantic import TypeAdapter

from ...common.images import Pixels
from . import linf


class Threat(Protocol):
    TITLE: str
    UNIT: str  # of epsilon and of distances
    EPSILONS: TypeAdapter[Any]  # what arena.toml may give

    def distance(self, image: Pixels, source: Pixels) -> float: ...

    def into_budget(self, image: Pixels, source: Pixels, epsilon: float) -> Pixels: ...


THREATS: dict[str, Threat] = {"linf": linf}
