"""What an evaluation found."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

from torch import Tensor

Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Stage:
    attack: str
    attacked: int
    broken: int
    left: int  # images still classified correctly after it
    seconds: float


@dataclass(frozen=True)
class Evaluation:
    eps: float
    clean: Tensor  # for each image, whether it is classified correctly as it is
    robust: Tensor  # and under every attack
    adversarial: Tensor  # the image that fooled the model; for a robust one, the closest try
    stages: list[Stage]
    notes: list[str]  # what is unusual about the model, and what was done about it
    norm: str = "linf"
    targeted: bool = False  # then an image is robust unless it is wrong as it is, or was led to its target

    @property
    def clean_accuracy(self) -> float:
        return int(self.clean.sum()) / len(self.clean)

    @property
    def robust_accuracy(self) -> float:
        return int(self.robust.sum()) / len(self.robust)

    def summary(self) -> dict[str, Any]:
        """Plain data, with a 95% interval for each accuracy."""
        total = len(self.clean)
        return {
            "images": total,
            "eps": self.eps,
            "norm": self.norm,
            "targeted": self.targeted,
            "clean": accuracy_of(int(self.clean.sum()), total),
            "attacks": [
                {"attack": stage.attack, "attacked": stage.attacked, "broken": stage.broken, "seconds": stage.seconds}
                | accuracy_of(stage.left, total)
                for stage in self.stages
            ],
            "robust": accuracy_of(int(self.robust.sum()), total),
            "notes": self.notes,
        }


def accuracy_of(correct: int, total: int) -> dict[str, float]:
    """With its 95% interval."""
    low, high = wilson_interval(correct, total)
    return {"correct": correct, "accuracy": correct / total, "low": low, "high": high}


def wilson_interval(count: int, total: int) -> tuple[float, float]:
    """Unlike the normal approximation, it is right near 0% and 100% too."""
    centre = (count + Z**2 / 2) / (total + Z**2)
    half = Z * (count * (total - count) / total + Z**2 / 4) ** 0.5 / (total + Z**2)
    return (centre - half if count else 0.0), (centre + half if count < total else 1.0)
