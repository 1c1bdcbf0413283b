"""An epoch's forward and backward passes on a GPU as one CUDA graph."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from ...models.graphs import NotReplayable, check_close, record, rehearse
from .methods import TrainingBatch

Step = Callable[[TrainingBatch], Tensor]  # sets the gradients, and gives the loss

SAME_LOSS, SAME_GRADIENT = 0.01, 0.1  # relative errors. Kernels may add in any order, and an attack magnifies that.


class ReplayedStep:
    """For the batches of one epoch. The first is run plainly, and the second both ways, to compare."""

    def __init__(self, step: Step, model: nn.Module) -> None:
        self.step, self.model, self.batches = step, model, 0
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: TrainingBatch) -> Tensor:
        self.batches += 1
        if self.batches == 2:
            self._record(batch)
        if self.graph is None:
            return self.step(batch)
        for name, tensor in _inputs(batch).items():
            getattr(self.batch, name).copy_(tensor)
        self.graph.replay()
        return self.loss.clone()

    def _record(self, batch: TrainingBatch) -> None:
        """It leaves the batch statistics and the random generator as they were."""
        device = batch.images.device
        self.batch = replace(batch, **{name: tensor.clone() for name, tensor in _inputs(batch).items()})  # type: ignore[arg-type]
        changing = [*self.model.buffers(), *(value for value in batch.memory.values() if isinstance(value, Tensor))]
        before, draws = [tensor.clone() for tensor in changing], torch.cuda.get_rng_state(device)

        def rewind() -> None:
            for tensor, value in zip(changing, before, strict=True):
                tensor.copy_(value)
            torch.cuda.set_rng_state(draws, device)

        try:
            torch.cuda.empty_cache()  # the last epoch's graph
            loss, gradient = rehearse(lambda: self.step(self.batch), device), self._gradient()
            graph, self.loss = record(lambda: self.step(self.batch), device)
            rewind()
            graph.replay()
            check_close(self.loss, loss, SAME_LOSS)
            check_close(self._gradient(), gradient, SAME_GRADIENT)
            self.graph = graph
        except (NotReplayable, ValueError):  # the second if there is no room for a graph
            batch.memory.pop("shortcut", None)
        rewind()

    def _gradient(self) -> Tensor:
        return torch.cat([p.grad.flatten() for p in self.model.parameters() if p.grad is not None])


def _inputs(batch: TrainingBatch) -> dict[str, Tensor]:
    return {name: value for name, value in vars(batch).items() if isinstance(value, Tensor)}
