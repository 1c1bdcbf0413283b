"""Looking for the things that make attacks fail on a model that isn't robust."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ..gradients import NoGradient, loss_probe
from ..losses import cross_entropy, margin

SAMPLE = 16
ROUNDINGS = {getattr(owner, name) for owner in (torch, Tensor) for name in ("round", "floor", "ceil", "trunc")}
SOFTMAXES = {F.softmax, torch.softmax, Tensor.softmax}

NOTES = {
    "random": "The model looks random. Gradients are averaged over draws, and a success must hold in most fresh draws.",
    "probabilities": "The model returns probabilities, not logits. The attacks work on the logits behind them.",
    "saturated": "The model masks its gradients: cross-entropy saturates. The attacks use losses that don't.",
    "rounding": "The model masks its gradients by rounding. The attacks pass gradients straight through it.",
    "no_gradient": "The model masks its gradients: they are zero or missing. Square runs in full on every image.",
    "rough": "The model masks its gradients: Square, which uses none, beat them. It runs longer and on more images.",
}


@dataclass
class Diagnosis:
    random: bool = False
    probabilities: bool = False
    saturated: bool = False
    rounding: bool = False
    no_gradient: bool = False
    differentiable: bool = True

    @property
    def notes(self) -> list[str]:
        return [note for name, note in NOTES.items() if getattr(self, name, False)]


class Unmasked(nn.Module):
    """The same classifier, with a final softmax undone and gradients passed through any rounding."""

    def __init__(self, model: nn.Module, probabilities: bool) -> None:
        super().__init__()
        self.model, self.probabilities = model, probabilities
        self.training = False

    def forward(self, images: Tensor) -> Tensor:
        mode = _Unmasking()
        with mode:
            output: Tensor = self.model(images)
        if not self.probabilities:
            return output
        if mode.softmax and mode.softmax[1] is output:
            return mode.softmax[0]  # a logarithm can't bring back what has underflowed
        return output.float().clamp(min=torch.finfo(torch.float32).tiny).log()


class _Unmasking(TorchFunctionMode):
    softmax: tuple[Tensor, Tensor] | None = None  # the latest one's input and output

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        if func in SOFTMAXES and args:
            self.softmax = args[0], result
        elif func in ROUNDINGS and args and args[0].requires_grad:
            return result.detach() + (args[0] - args[0].detach())
        return result


def diagnose(model: nn.Module, images: Tensor) -> tuple[Diagnosis, nn.Module]:
    """What is unusual about a model in eval mode, and the form of it that attacks should be given."""
    with torch.no_grad():
        first, *others = (model(images).float() for _ in range(4))
    tolerance = 1e-4 * float(first.abs().max())  # GPU kernels may add in any order
    found = Diagnosis(
        random=any(not torch.allclose(first, other, rtol=0, atol=tolerance) for other in others),
        probabilities=bool((first >= 0).all() and ((first.sum(1) - 1).abs() < 1e-3).all()),
    )
    labels, rows = first.argmax(1), torch.arange(len(images), device=images.device)

    def mostly_flat(candidate: nn.Module, loss: Any) -> bool:
        _, values, gradient = loss_probe(candidate, loss, labels)(images, rows)
        flat = values == 0 if loss is cross_entropy else ~gradient.flatten(1).any(1)
        return 2 * int(flat.sum()) > len(images)

    unmasked = Unmasked(model, found.probabilities)
    try:
        found.no_gradient = mostly_flat(unmasked, margin)
        found.rounding = not (found.no_gradient or found.probabilities) and mostly_flat(model, margin)
        found.saturated = mostly_flat(unmasked, cross_entropy)
    except (NoGradient, RuntimeError):  # the second is what leaving torch for NumPy raises
        found.no_gradient, found.differentiable = True, False
    return found, unmasked if found.probabilities or found.rounding else model
