"""Test-time defenses, certification and robust training."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .ensemble import ensemble_vote
    from .post_training.defense import PostTrainer
    from .post_training.settings import PostTraining
    from .self_training.pipeline import pseudo_label
    from .smoothing import certify, smoothed_predict
    from .training.loop import train
    from .training.presets import PRESETS
    from .training.recipe import Recipe
    from .voting import detector_vote

# Imported on first use: `advarena --help` lists a recipe's fields, and TensorFlow entries vote, without loading torch.
_HOMES = {
    "PRESETS": "training.presets",
    "PostTraining": "post_training.settings",
    "Recipe": "training.recipe",
    "certify": "smoothing",
    "detector_vote": "voting",
    "ensemble_vote": "ensemble",
    "PostTrainer": "post_training.defense",
    "pseudo_label": "self_training.pipeline",
    "smoothed_predict": "smoothing",
    "train": "training.loop",
}
__all__ = [
    "PRESETS",
    "PostTrainer",
    "PostTraining",
    "Recipe",
    "certify",
    "detector_vote",
    "ensemble_vote",
    "pseudo_label",
    "smoothed_predict",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)
