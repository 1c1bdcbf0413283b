"""Gradients for models that hide theirs: BPDA (Athalye et al. 2018), by hand or found by itself."""

from .by_hand import BPDA
from .unmasked import Unmasked

__all__ = ["BPDA", "Unmasked"]
