"""L-inf: every value may move by up to epsilon 8-bit levels."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, TypeAdapter

from ...common.images import Pixels

TITLE, UNIT = "L∞", "levels"
EPSILONS: TypeAdapter[Any] = TypeAdapter(list[Annotated[int, Field(ge=0, le=255)]])


def distance(image: Pixels, source: Pixels) -> float:
    return int((np.maximum(image, source) - np.minimum(image, source)).max())


def into_budget(image: Pixels, source: Pixels, epsilon: float) -> Pixels:
    wide = source.astype(np.int16)
    return np.clip(image, wide - epsilon, wide + epsilon).astype(np.uint8)
