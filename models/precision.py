"""True fp32 on a GPU, where torch would round a convolution's inputs to 10 bits (TF32)."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any

import torch


@contextmanager
def true_fp32(device: torch.device) -> Iterator[None]:
    """No TF32 and no autocast for a while. The caller's settings come back afterwards."""
    with ExitStack() as stack:

        def hold(read: Callable[[], Any], write: Callable[[Any], None], *exact: object) -> None:
            if (before := read()) not in exact:
                write(exact[0])
                stack.callback(write, before)

        def hold_attribute(owner: object, name: str, *exact: object) -> None:
            hold(partial(getattr, owner, name), partial(setattr, owner, name), *exact)

        if device.type == "cuda":
            cudnn: Any = torch.backends.cudnn
            hold(partial(torch.is_autocast_enabled, "cuda"), partial(torch.set_autocast_enabled, "cuda"), False)
            # Torch has had two sets of switches since 2.9, and the older can't be read once the newer has been used.
            with suppress(RuntimeError):
                hold_attribute(cudnn, "allow_tf32", False)
            with suppress(RuntimeError):
                hold(torch.get_float32_matmul_precision, torch.set_float32_matmul_precision, "highest")
            for owner in (cudnn.conv, cudnn.rnn, torch.backends.cuda.matmul) if hasattr(cudnn, "conv") else ():
                hold_attribute(owner, "fp32_precision", "ieee", "none")
        yield
