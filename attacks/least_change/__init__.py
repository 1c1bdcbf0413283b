"""Each image's least change that fools the model, and the curve of accuracy against budget that follows from it."""

from .attack import smallest
from .curves import accuracy_curve, distances

__all__ = ["accuracy_curve", "distances", "smallest"]
