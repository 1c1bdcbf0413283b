"""Several processes under torchrun. Only the leader touches files, so machines need share none."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import distributed

from ...models.hardware import best_device

T = TypeVar("T")


@dataclass(frozen=True)
class Team:
    rank: int
    size: int
    device: torch.device

    def from_leader(self, work: Callable[[], T]) -> T:
        """The leader does the work, and all get its result or its refusal."""
        if self.size == 1:
            return work()
        box: list[Any] = [None]
        if self.rank == 0:
            try:
                box = [work()]
            except (ValueError, OSError) as error:
                box = [error]
        distributed.broadcast_object_list(box)
        if isinstance(box[0], Exception):
            raise box[0]
        result: T = box[0]
        return result

    def mean(self, value: torch.Tensor) -> torch.Tensor:
        if self.size > 1:
            distributed.all_reduce(value)
        return value / self.size


def is_leader() -> bool:
    return os.environ.get("RANK", "0") == "0"


@contextmanager
def join_team() -> Iterator[Team]:
    device = best_device()
    is_launched = "LOCAL_RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1
    if not is_launched:
        yield Team(0, 1, device)
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    is_ours = not distributed.is_initialized()
    if is_ours:
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Team(distributed.get_rank(), distributed.get_world_size(), device)
    finally:
        if is_ours:
            distributed.destroy_process_group()
