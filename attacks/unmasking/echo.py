"""The gradient of a step that no small filter is like, such as a projection on principal components.

Projections and most denoisers have a nearly symmetric Jacobian. So a gradient goes back through such a step just as a
small change goes forward, and that can be measured.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .bridge import Bridge
from .unmasked import LEAST_NOISE, Unmasked


class Echoed(nn.Module):
    def __init__(self, form: Unmasked, colours: Tensor, eps: float) -> None:
        super().__init__()
        anatomy = replace(form.anatomy, bridges={len(colours): Bridge(None, colours)})
        self.form = Unmasked(form.model, anatomy, bypass=True, heads=form.heads)
        self.form.probabilities = form.probabilities
        self.colours, self.size = colours, max(eps, LEAST_NOISE)
        self.training = False

    def forward(self, images: Tensor) -> Tensor:
        if images.requires_grad:
            points, images = images.detach(), images.view_as(images)
            images.register_hook(lambda gradient: self._echo(points, gradient))
        logits: Tensor = self.form(images)
        return logits

    def _echo(self, points: Tensor, gradient: Tensor) -> Tensor:
        change = self.size * gradient / gradient.square().mean((1, 2, 3), keepdim=True).sqrt().clamp(min=1e-30)
        ahead, behind = (_stepped(self.form, (points + side * change).clamp(0, 1)) for side in (1, -1))
        return F.conv_transpose2d((ahead - behind).float(), self.colours).to(gradient)


def echoed(form: Unmasked, images: Tensor, eps: float) -> Echoed | None:
    """None unless the step gives one picture for each image, of the same shape and the same each time."""
    one, again = (_stepped(form, images) for _ in range(2))
    bridge = form.anatomy.bridges.get(images.shape[1])
    if bridge is None or bridge.placements is not None or one.shape != images.shape or not one.equal(again):
        return None
    before, after = (part.double().cpu().movedim(1, 3).flatten(0, 2) for part in (images, one))
    gains = (torch.linalg.pinv(before - before.mean(0)) @ after).T.to(bridge.weight)
    colours = gains.sign() * F.one_hot(gains.abs().argmax(1), images.shape[1])  # which channel each one was
    return Echoed(form, colours[..., None, None], eps)


def _stepped(form: Unmasked, images: Tensor) -> Tensor:
    results = [result for _, result in form.network_inputs(images)]
    return torch.cat(results) if len({result.shape[1:] for result in results}) == 1 else images[:0]
