"""Defenses that change what happens inside or after the network."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ....attacks.unmasking.by_hand import with_gradient_of
from .front_steps import Defense


class _Activations(Defense):
    def _with(self, change: Callable[[Tensor], Tensor], images: Tensor) -> Tensor:
        layers = [layer for layer in self.net.modules() if isinstance(layer, nn.ReLU | nn.SiLU)]
        hooks = [layer.register_forward_hook(lambda layer, inputs, output: change(output)) for layer in layers[-3:]]
        try:
            return self.classify(images)
        finally:
            for hook in hooks:
                hook.remove()


class ActivationPruning(_Activations):
    """SAP: in the last three layers, large activations are likelier to be kept, and the kept are scaled up."""

    is_random = True

    def forward(self, images: Tensor) -> Tensor:
        return self._with(self._pruned, images)

    def adaptive(self, images: Tensor) -> Tensor:
        return self._with(lambda values: with_gradient_of(self._pruned(values), values), images)

    def _pruned(self, values: Tensor) -> Tensor:
        sizes = values.abs().flatten(1)
        chances = (1 - (-sizes / sizes.mean(1, keepdim=True)).exp()).view_as(values)
        return values * (torch.rand_like(values) < chances) / chances.clamp(min=1e-6)


class WinnersTakeAll(_Activations):
    """k-WTA: in the last three layers, only the largest fifth of the activations goes on."""

    def forward(self, images: Tensor) -> Tensor:
        return self._with(lambda values: values * (self._leads(values) >= 0), images)

    def adaptive(self, images: Tensor) -> Tensor:
        def softened(values: Tensor) -> Tensor:
            leads = self._leads(values)
            return with_gradient_of(values * (leads >= 0), values * torch.sigmoid(4 * leads / values.detach().std()))

        return self._with(softened, images)

    def _leads(self, values: Tensor) -> Tensor:
        rows = values.flatten(1)
        return (rows - rows.kthvalue(round(0.8 * rows.shape[1]), keepdim=True).values).view_as(values)


class Mixup(Defense):
    """Mixup inference: the mean answer over three blends with random other images."""

    is_random = True

    def forward(self, images: Tensor) -> Tensor:
        with torch.no_grad():
            return self.adaptive(images).exp()

    def adaptive(self, images: Tensor) -> Tensor:
        partners = self.others[torch.from_numpy(self.rng.integers(len(self.others), size=3 * len(images)))]
        logits = self.classify(0.75 * images.repeat(3, 1, 1, 1) + 0.25 * partners)
        return logits.view(3, len(images), -1).log_softmax(2).logsumexp(0).log_softmax(1)


class MixedPrecision(Defense):
    """EMPIR: a majority vote of the network and two copies with coarser weights and input."""

    def __init__(self, net: nn.Module, others: Tensor) -> None:
        super().__init__(net, others)
        self.copies = nn.ModuleList([copy.deepcopy(net), copy.deepcopy(net)])
        for member, levels in zip(self.copies, (15, 31), strict=True):
            for weight in (weight.data for weight in member.parameters() if weight.ndim > 1):
                unit = weight.abs().max() / levels
                weight.copy_((weight / unit).round() * unit)

    def forward(self, images: Tensor) -> Tensor:
        logits = self._members(images, (images * 15.99).byte() / 15)
        votes = F.one_hot(logits.argmax(2), logits.shape[2]).sum(0)
        return F.one_hot(votes.argmax(1), logits.shape[2]).float()

    def adaptive(self, images: Tensor) -> Tensor:
        logits = self._members(images, with_gradient_of((images * 15.99).byte() / 15, images))
        return with_gradient_of(logits.log_softmax(2).median(0).values, logits.mean(0))

    def _members(self, images: Tensor, coarse: Tensor) -> Tensor:
        return torch.stack([self.classify(images), *(member(coarse) for member in self.copies)])
