"""Living within a GPU's memory."""

import gc
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch

T = TypeVar("T")

KEPT: dict[Any, dict[Any, Any]] = {}  # on the GPU from call to call, only to save time


def free_bytes(device: torch.device) -> int:
    """Torch's own spare blocks count as free."""
    statistics = torch.cuda.memory_stats_as_nested_dict(device)
    reserved, used = (statistics[name]["all"]["current"] for name in ("reserved_bytes", "allocated_bytes"))
    return int(torch.cuda.mem_get_info(device)[0] + reserved - used)


def slices(count: int, size: int) -> Iterator[slice]:
    """As `split` cuts a tensor, so an empty one is one batch."""
    return (slice(start, min(start + size, count)) for start in range(0, max(1, count), size))


def halving(work: Callable[[slice], T], batches: Iterable[slice]) -> Iterator[T]:
    """`work` on each batch in turn. When memory runs out, that batch and all later ones are done in halves."""
    most = 2**62
    for batch in batches:
        start = batch.start
        while True:
            rows = slice(start, min(batch.stop, start + most))
            try:
                result = work(rows)
            except torch.OutOfMemoryError:
                if rows.stop - start <= 1:
                    raise
                most = (rows.stop - start + 1) // 2
            else:
                yield result
                if (start := rows.stop) == batch.stop:
                    break
                continue
            release()  # only here has the error let go of the failed pass's tensors


def release() -> None:
    for kept in list(KEPT.values()):
        kept.clear()
    gc.collect()
    torch.cuda.empty_cache()


@contextmanager
def tolerating(*errors: type[Exception]) -> Iterator[None]:
    """Like `suppress`, but running out of memory, which is a RuntimeError too, says nothing about a model."""
    try:
        yield
    except torch.OutOfMemoryError:
        raise
    except errors:
        pass
