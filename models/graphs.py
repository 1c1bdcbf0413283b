"""Recording GPU work as a CUDA graph, which replays it in one launch, with none of its Python."""

import gc
import pickle
import random
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

T = TypeVar("T")

PLAIN = {bool, int, float, str, type(None)}
CONTAINERS = (dict, list, tuple, set)
SERIALS, COUNTER = WeakIdKeyDictionary(), count()


class NotReplayable(RuntimeError):
    """The work has to be run in the ordinary way."""


def signature(model: nn.Module) -> tuple[Any, ...]:
    """It stays the same while the model has the same layers and settings, and its tensors the same addresses."""

    def mark(value: Any, depth: int = 0) -> Any:
        if type(value) in PLAIN:
            return value
        if isinstance(value, CONTAINERS):
            if not value or depth > 1:
                return len(value)
            return tuple(mark(item, depth + 1) for item in (value.values() if isinstance(value, dict) else value))
        if isinstance(value, Tensor):
            return id(value), value.data_ptr()
        if isinstance(value, nn.Module):
            return type(value)
        try:
            return SERIALS.setdefault(value, next(COUNTER))  # an id could be that of something that is gone
        except TypeError:
            return id(value)

    return tuple((type(part), *map(mark, vars(part).values())) for part in model.modules())


def rehearse(work: Callable[[], T], device: torch.device) -> T:
    """Run it once as it will be recorded. It must neither wait for the device nor draw random numbers on the host."""
    draws, mode = _host_draws(), torch.cuda.get_sync_debug_mode()
    with _aside(device), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            result = work()
        finally:
            torch.cuda.set_sync_debug_mode(mode)
    if any("called a synchronizing" in str(warning.message) for warning in caught):
        raise NotReplayable("it waits for the device")
    if _host_draws() != draws:
        raise NotReplayable("it draws random numbers on the host")
    return result


def record(work: Callable[[], T], device: torch.device, pool: Any = None) -> tuple[torch.cuda.CUDAGraph, T]:
    """Nothing runs yet: each replay fills the tensors of the result. Graphs with one `pool` share their memory."""
    if torch.cuda.mem_get_info(device)[0] < torch.cuda.memory_reserved(device):
        torch.cuda.empty_cache()  # which torch can't do by itself while it records
    pool = pool or torch.cuda.graph_pool_handle()
    with _aside(device):
        try:
            return _capture(work, pool)
        except Exception as error:
            # A broken recording leaves torch's allocator and random generator thinking that it goes on.
            with suppress(RuntimeError, AttributeError):
                torch._C._cuda_endAllocateToPool(torch.cuda.current_device(), pool)
            _capture(lambda: torch.zeros(1, device=device), torch.cuda.graph_pool_handle())
            raise NotReplayable(str(error)) from error


def check_close(replayed: Tensor, plain: Tensor, tolerance: float) -> None:
    if not (replayed.float() - plain.float()).norm() <= tolerance * plain.float().norm():
        raise NotReplayable("its result is not that of the plain path")


def _capture(work: Callable[[], T], pool: Any) -> tuple[torch.cuda.CUDAGraph, T]:
    graph, collects = torch.cuda.CUDAGraph(), gc.isenabled()
    torch.clear_autocast_cache()  # a cast that is left out of the graph would go stale
    gc.disable()  # freeing an old graph would break this one
    try:
        graph.capture_begin(pool, capture_error_mode="thread_local")
        try:
            return graph, work()
        finally:
            graph.capture_end()
    finally:
        torch.clear_autocast_cache()
        if collects:
            gc.enable()


@contextmanager
def _aside(device: torch.device) -> Iterator[None]:
    """The default stream can't be recorded."""
    main = torch.cuda.current_stream(device)
    side = _side_stream(main.device)
    side.wait_stream(main)
    try:
        with torch.cuda.device(main.device), torch.cuda.stream(side):
            yield
    finally:
        main.wait_stream(side)


@cache
def _side_stream(device: torch.device) -> Any:
    return torch.cuda.Stream(device)


def _host_draws() -> bytes:
    return pickle.dumps((random.getstate(), np.random.get_state(), torch.get_rng_state().numpy()))
