"""The settings of a training run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    method: str = "standard"
    architecture: str = "convnet-16"
    epochs: int = 10
    batch_size: int = 128
    lr: float = 0.1  # the peak of a one-cycle schedule
    weight_decay: float = 5e-4
    eps: float = 8 / 255
    steps: int = 10
    step_size: float | None = None  # 2.5 eps / steps unless given
    shift: int = 0  # random translation of up to this many pixels
    flip: bool = False
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "lr", "steps"):
            if getattr(self, name) <= 0:
                raise ValueError(f"{name} must be positive, not {getattr(self, name)}")
        if not 0 <= self.eps <= 1:
            raise ValueError(f"eps must be in [0, 1], not {self.eps}; for 8 grey levels pass 8/255")
        if self.shift < 0:
            raise ValueError(f"shift must not be negative: {self.shift}")
