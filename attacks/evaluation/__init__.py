"""A robustness figure that can be trusted: the worst case per image over a ladder of attacks."""

from .result import Evaluation
from .run import ATTACKS, evaluate

__all__ = ["ATTACKS", "Evaluation", "evaluate"]
