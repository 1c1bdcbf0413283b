"""Test-time defenses and robust training."""

from .training.loop import train
from .training.recipe import Recipe
from .voting import detector_vote

__all__ = ["Recipe", "detector_vote", "train"]
