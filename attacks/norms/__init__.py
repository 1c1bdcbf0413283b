"""The ways to measure a change to an image. Each has a file here, and the one loop works in all of them."""

from .base import Norm, Radius
from .l0 import L0
from .l1 import L1
from .l2 import L2
from .linf import LINF

__all__ = ["L0", "L1", "L2", "LINF", "NORMS", "Norm", "Radius", "named"]

NORMS: dict[str, Norm] = {norm.name: norm for norm in (LINF, L2, L1, L0)}


def named(name: str) -> Norm:
    if name not in NORMS:
        raise ValueError(f"unknown norm {name!r}; choose from {', '.join(NORMS)}")
    return NORMS[name]
