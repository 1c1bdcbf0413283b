"""A model's passes on a GPU as CUDA graphs. Launched layer by layer, a small batch leaves the GPU mostly idle."""

import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import _get_current_function_mode_stack

from ...models.graphs import NotReplayable, check_close, record, rehearse, signature
from ...models.memory import KEPT
from ..gradients import loss_probe
from ..loop import Probe
from ..losses import Loss
from .mode import FastPath

Forward = Callable[[Tensor], Tensor]
Work = Callable[..., Sequence[Tensor]]  # takes a Forward and a batch's tensors

MODELS_KEPT = 8
MEMORY_SHARE = 1 / 32  # of the GPU's, for a graph's activations. A larger batch keeps it busy without a graph.
FEWEST_PIXELS = 2**14  # a smaller batch is no quicker
SAME, ROUNDED, SAME_GRADIENT = 1e-4, 0.1, 0.02  # relative errors; some backward kernels add in any order


class Replayed:
    """Passes of `plain`, or with `fast` of the fast path. `check` sees some logits before any loss does.

    The graphs outlive this object, so that the next attack on the same model finds them ready.
    """

    def __init__(self, model: nn.Module, plain: Forward, check: Forward, fast: bool) -> None:
        self.model, self.plain, self.check, self.fast = model, plain, check, fast
        self.kept, self.renewed = _kept_for(model), set[Any]()

    def __call__(self, points: Tensor) -> Tensor:
        """Logits without a gradient."""
        with torch.no_grad():
            return self._run("logits", lambda forward, points: [forward(points)], points)[0]

    def probe(self, loss: Loss, labels: Tensor, targeted: bool, transform: Forward | None) -> Probe:
        def work(forward: Forward, points: Tensor, answers: Tensor) -> Sequence[Tensor]:
            return [part.contiguous() for part in loss_probe(forward, loss, answers, targeted)(points, answers)]

        def probe(points: Tensor, rows: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            answers = labels if len(rows) == len(labels) else labels[rows]
            with torch.enable_grad():  # a transform draws from a generator of its own, so it stays outside the graph
                seen = transform(points := points.detach().requires_grad_()) if transform else points
                logits, values, gradient = self._run((loss, targeted), work, seen.detach(), answers)
                if seen is not points:
                    gradient = torch.autograd.grad((seen * gradient).sum(), points)[0]
            return logits, values, gradient

        return probe

    def _run(self, name: object, work: Work, points: Tensor, *others: Tensor) -> Sequence[Tensor]:
        kind = (points.shape[1:], points.dtype, self.fast)
        if kind not in self.renewed or kind not in self.kept:
            if kind not in self.kept or not self.kept[kind].renew(self.model, self.plain):
                path = FastPath(_weakly(self.model), points.device, fold=True) if self.fast else None
                self.kept[kind] = _Prepared(self.model, self.plain, path, points)
            self.check(self.kept[kind].logits)
            self.renewed.add(kind)
        prepared: _Prepared = self.kept[kind]
        return prepared.run(name, partial(work, prepared.path or self.plain), points, *others)


class _Prepared:
    """One graph freezes the weights as they are now. The others are passes with those, for each size of batch."""

    def __init__(self, model: nn.Module, plain: Forward, path: FastPath | None, points: Tensor) -> None:
        self.path, self.sample, device = path, _padded(points, 2), points.device
        self.passes: dict[Any, _Pass] = {}
        self.most_images = 0
        forward = path or plain

        def freeze() -> Tensor:
            if path:
                path.thaw()
            return forward(self.sample)

        with torch.no_grad():
            self.logits = forward(self.sample)  # it learns what to fold
            before = signature(model), torch.cuda.get_rng_state(device).tolist()
            try:
                expected = rehearse(freeze, device)
                if before != (signature(model), torch.cuda.get_rng_state(device).tolist()):
                    raise NotReplayable("it is random, or changes itself")
                self.freezing, self.logits = record(freeze, device)
                self.freezing.replay()
                check_close(self.logits, expected, SAME)
            except NotReplayable:
                if path:
                    path.thaw()
                return
            check_close(self.logits, plain(self.sample), ROUNDED)
        with torch.enable_grad():
            used = torch.cuda.memory_allocated(device)
            logits = forward(self.sample.detach().requires_grad_())
            image_bytes = max(1, torch.cuda.memory_allocated(device) - used) / len(logits)
        self.most_images = int(MEMORY_SHARE * torch.cuda.get_device_properties(device).total_memory / image_bytes)

    def renew(self, model: nn.Module, plain: Forward) -> bool:
        """Take in the present weights. False if the model now does something other than what was recorded."""
        if self.path:
            self.path.model = _weakly(model)
        if not self.most_images:
            return False
        self.freezing.replay()
        with suppress(NotReplayable), torch.no_grad():
            check_close(self.logits, (self.path or plain)(self.sample), SAME)
            return True
        return False

    def run(self, name: object, work: Callable[..., Sequence[Tensor]], *inputs: Tensor) -> Sequence[Tensor]:
        if (size := padded_size(inputs[0])) > self.most_images:
            return work(*inputs)
        modes = [(type(mode), vars(mode)) for mode in _get_current_function_mode_stack()]  # such as soft gates
        if (key := (name, size, repr(modes))) not in self.passes:
            try:
                self.passes[key] = _Pass(work, [_padded(part, size) for part in inputs], self.freezing.pool())
            except NotReplayable:
                self.most_images = 0
                return work(*inputs)
        return self.passes[key](inputs)


class _Pass:
    def __init__(self, work: Callable[..., Sequence[Tensor]], inputs: list[Tensor], pool: Any) -> None:
        self.inputs, device = inputs, inputs[0].device
        expected = rehearse(partial(work, *inputs), device)
        self.graph, self.outputs = record(partial(work, *inputs), device, pool)
        self.graph.replay()
        for replayed, plain in zip(self.outputs, expected, strict=True):
            check_close(replayed, plain, SAME_GRADIENT)

    def __call__(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        count = len(inputs[0])
        for place, values in zip(self.inputs, inputs, strict=True):
            place[:count] = values
        self.graph.replay()
        return [output[:count].clone() for output in self.outputs]


def padded_size(points: Tensor) -> int:
    """A search's batch keeps shrinking, so it is filled up to one of a few sizes: 16, 32, 64, 96, 128, 192, 256 ..."""
    count = max(len(points), min(16, FEWEST_PIXELS // points.shape[2:].numel()))
    step = 1 << max(0, (count - 1).bit_length() - (2 if count > 64 else 0))
    return -(-count // step) * step


def _padded(points: Tensor, size: int) -> Tensor:
    return points.detach()[torch.arange(size, device=points.device) % len(points)]


def _weakly(model: nn.Module) -> Any:
    return weakref.proxy(model)


def _kept_for(model: nn.Module) -> dict[Any, Any]:
    """They go with the model, or when it is no longer among the latest."""
    key = signature(model)
    if key not in KEPT:
        weakref.finalize(next(model.parameters()), _forget, hash(key))
    kept = KEPT[key] = KEPT.pop(key, {})
    for old in [other for other in list(KEPT) if isinstance(other, tuple)][:-MODELS_KEPT]:
        KEPT.pop(old, None)
    return kept


def _forget(digest: int) -> None:
    for key in list(KEPT):
        if hash(key) == digest:
            KEPT.pop(key, None)
