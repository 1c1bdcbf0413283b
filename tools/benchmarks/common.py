"""What the benchmarks share."""

from collections.abc import Callable
from importlib import import_module
from time import perf_counter
from typing import Any

import torch
from torch import Tensor, nn

from ... import models
from ...harness.common.errors import ArenaError

Row = dict[str, object]


def torchattacks() -> Any:
    try:
        return import_module("torchattacks")
    except ImportError as error:  # it pins an old requests, so it can't be an ordinary dependency
        raise ArenaError("the peer is missing. Run: pip install scipy && pip install --no-deps torchattacks") from error


def timed[T](work: Callable[[], T]) -> tuple[T, float]:
    started = _now()
    return work(), _now() - started


def _now() -> float:
    if torch.cuda.is_initialized():  # or we would only time the queueing of its work
        torch.cuda.synchronize()
    return perf_counter()


def matches(model: nn.Module, images: Tensor, labels: Tensor) -> int:
    return int((models.predict(model, images) == labels).sum())
