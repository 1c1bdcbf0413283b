"""What a user can say about a checkpoint that does not describe itself."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import ArrayLike

from .classifier import Classifier

Model = TypeVar("Model", bound=Classifier)


@dataclass(frozen=True)
class Stated:
    architecture: str | None = None
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    input_size: Sequence[int] | None = None
    weights_key: str | None = None

    @classmethod
    def of(
        cls,
        architecture: str | None,
        mean: ArrayLike | None,
        std: ArrayLike | None,
        input_size: int | Sequence[int] | None,
        weights_key: str | None,
    ) -> "Stated":
        """From values as loosely as people give them."""
        means, stds = (None if x is None else tuple(np.asarray(x).astype(float).ravel().tolist()) for x in (mean, std))
        size = (input_size, input_size) if isinstance(input_size, int) else input_size
        return cls(architecture, means, stds, size, weights_key)

    def __post_init__(self) -> None:
        if (self.mean is None) != (self.std is None):
            raise ValueError("give both the mean and the std; for no normalisation they are 0 and 1")
        if not all(abs(value) <= 1 for value in self.mean or ()):
            raise ValueError(f"the mean is for pixels in [0, 1], not {self.mean}; divide it and the std by 255")
        if not all(0 < value < math.inf for value in self.std or ()):
            raise ValueError(f"the std must be above 0, not {self.std}")
        if self.input_size is not None and (len(self.input_size) != 2 or min(self.input_size) < 1):
            raise ValueError(f"the input size must be a side, or a height and a width, not {self.input_size}")

    def applied_to(self, model: Model) -> Model:
        spec = replace(model.spec, size=self.input_size) if self.input_size else model.spec
        if self.mean is not None and self.std is not None:
            if spec.channels and not {len(self.mean), len(self.std)} <= {1, spec.channels}:
                raise ValueError(
                    f"the mean and the std need one number, or one for each of the model's {spec.channels} channel(s), "
                    f"not {len(self.mean)} and {len(self.std)}"
                )
            spec = replace(spec, mean=self.mean, std=self.std)
        if spec == model.spec:
            return model
        is_resized, model = spec.size != model.spec.size, model.with_spec(spec).eval()
        if is_resized:
            try:
                model(torch.zeros(1, spec.channels, 1, 1))
            except (RuntimeError, AssertionError) as error:
                raise ValueError(f"this {spec.architecture} can't take images of {list(spec.size)}: {error}") from error
        return model
