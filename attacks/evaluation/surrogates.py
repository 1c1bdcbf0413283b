"""Borrowing gradients from other models, for one that has none to give."""

import torch
from torch import Tensor, nn

from ... import models
from ...models.calling import call
from ...models.inference import device_of
from ..unmasking.by_hand import with_gradient_of
from .diagnosis import Diagnosis, Route

LEAST_AGREEMENT = 0.4
TIE_BREAK = 0.01


class Guided(nn.Module):
    """The model's scores with the surrogate's gradient."""

    def __init__(self, model: nn.Module, surrogate: nn.Module) -> None:
        super().__init__()
        self.model, self.surrogate = model, surrogate
        self.training = False

    def forward(self, images: Tensor) -> Tensor:
        with torch.no_grad():
            scores = call(self.model, images.detach())
        guess = call(self.surrogate, images.to(device_of(list(self.surrogate.parameters()), images))).to(scores.device)
        if guess.shape != scores.shape:
            raise ValueError(f"a surrogate has {guess.shape[1]} classes, and the model {scores.shape[1]}")
        return with_gradient_of(scores + TIE_BREAK * guess, guess)  # bare labels don't say which try came closer


def borrowed_routes(diagnosis: Diagnosis, surrogates: list[nn.Module] | None) -> list[Route]:
    """The best two among the surrogates and their ensemble. With None, they are the shipped models that suit."""
    surrogates = _shipped(diagnosis) if surrogates is None else surrogates
    choices = [models.Ensemble(surrogates), *surrogates] if len(surrogates) > 1 else surrogates
    return diagnosis.ranked([Route(Guided(diagnosis.scores, one), "transfer") for one in choices])[:2]


def _shipped(diagnosis: Diagnosis) -> list[nn.Module]:
    images = diagnosis.sample
    scores = models.logits(diagnosis.scores, images)
    shipped = (models.load(name) for name in models.names() if not name.startswith("imagenet/"))
    alike = (net for net in shipped if (net.spec.classes, net.spec.channels) == (scores.shape[1], images.shape[1]))
    return [
        net.to(images.device)
        for net in alike
        if (models.predict(net, images) == scores.argmax(1)).float().mean() >= LEAST_AGREEMENT
    ]
