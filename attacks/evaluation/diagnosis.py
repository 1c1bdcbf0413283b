"""Looking for the things that make attacks fail on a model that isn't robust, and for ways past them."""

from dataclasses import dataclass, field

import torch
from torch import Tensor, nn

from ...models.calling import call
from ...models.memory import tolerating
from ..gradients import NoGradient, loss_probe
from ..loop import Ball, ascend
from ..losses import Loss, cross_entropy, margin
from ..moves import cosine, momentum_steps, random_signs
from ..unmasking.echo import echoed
from ..unmasking.unmasked import LEAST_NOISE, SAMPLE, Anatomy, Unmasked

TRIAL_STEPS = 8


@dataclass(frozen=True)
class Route:
    """A form of the model that has a gradient."""

    model: nn.Module
    by: str = ""  # the finding that it answers, among `notes.FINDINGS`


@dataclass
class Diagnosis:
    sample: Tensor
    eps: float
    scores: nn.Module  # gives the best logits that can be had of the model
    is_differentiable: bool  # as it was given, though its gradient may be zero
    findings: set[str] = field(default_factory=set)
    routes: list[Route] = field(default_factory=list)  # the most effective first

    @property
    def random(self) -> bool:
        return "random" in self.findings

    def ranked(self, routes: list[Route]) -> list[Route]:
        """By how far a short attack along each gets on the sample."""
        if len(routes) < 2:
            return routes
        images, eps = self.sample, max(self.eps, LEAST_NOISE)
        labels = self._mean_scores(images).argmax(1)

        def reach(route: Route) -> float:
            move = momentum_steps(lambda step: cosine(eps, eps / 8, step / TRIAL_STEPS), decay=0.75)
            probe = loss_probe(route.model, margin, labels)
            points = ascend(probe, move, images, Ball.around(images, eps), TRIAL_STEPS).to(images.dtype)
            return float(margin(self._mean_scores(points), labels, False).mean())

        return sorted(routes, key=reach, reverse=True)

    def _mean_scores(self, images: Tensor) -> Tensor:
        with torch.no_grad():
            return torch.stack([call(self.scores, images).float() for _ in range(8 if self.random else 1)]).mean(0)


def diagnose(model: nn.Module, images: Tensor, eps: float) -> Diagnosis:
    """`model` is in eval mode. The first few of `images` are the sample."""
    images = images[torch.arange(SAMPLE) % len(images)]
    generator = torch.Generator(images.device).manual_seed(0)
    noisy = (images + max(eps, LEAST_NOISE) * random_signs(images.shape, generator).to(images)).clamp(0, 1)
    with torch.no_grad():
        output = call(model, images).float()
    has_gradient = _has_gradient(model, images)
    found, anatomy = Diagnosis(images, eps, model, has_gradient is not None), Anatomy(output.shape[1])

    plain = _unmasked(model, anatomy, images)
    if _are_probabilities(output):
        found.findings.add("probabilities")
    if has_gradient and not found.findings:
        found.routes.append(Route(model))
    if not (found.routes and _is_linear_up_front(plain, images, noisy)):
        found.routes += _unmasked_routes(plain, found, generator, bool(has_gradient))
    if plain and plain.has_masked:
        lifted = _unmasked(model, anatomy, images, lifts_masks=True)
        found.routes += [Route(lifted, "pruning")] if lifted and _has_gradient(lifted, images) else []
    if found.findings or not has_gradient:
        found.scores = found.routes[0].model if found.routes else plain or model

    with torch.no_grad():
        first, *others = (call(found.scores, noisy).float() for _ in range(4))
        if not all(_are_close(first, other) for other in others) or not _are_close(output, call(model, images).float()):
            found.findings.add("random")
        if not found.routes:
            changed = (call(found.scores, images) != first).any(1)
            found.findings.add("no_gradient" if 2 * changed.sum() > len(images) else "no_scores")
    found.routes = found.ranked(found.routes)
    if found.routes:
        found.findings |= {found.routes[0].by} - {""}
        if 2 * (_probe(found.routes[0].model, cross_entropy, images)[1] == 0).sum() > len(images):
            found.findings.add("saturated")
    return found


def _unmasked_routes(
    plain: Unmasked | None, found: Diagnosis, generator: torch.Generator, has_gradient: bool
) -> list[Route]:
    """One through the model's own steps, and one around them."""
    if plain is None:
        return []
    plain.learn(found.sample, found.eps, generator)
    routes = []
    for bypass in (False, True):
        for heads in (False, True):
            form = _unmasked(plain.model, plain.anatomy, found.sample, bypass=bypass, heads=heads)
            if form and _has_gradient(form, found.sample):
                by = "step" if form.has_bridged else "answer" if heads else "rounding" if form.has_rounded else ""
                if by or not found.routes:
                    routes.append(Route(form, by or ("" if has_gradient or form.probabilities else "switched_off")))
                if form.has_bridged and (echo := echoed(form, found.sample, found.eps)):
                    routes.append(Route(echo, by))
                if form.has_bridged or (not bypass and _is_linear_up_front(form, found.sample, found.sample.flip(0))):
                    return routes
                break
    return routes


def _unmasked(model: nn.Module, anatomy: Anatomy, images: Tensor, **options: bool) -> Unmasked | None:
    """None if the model's code does not bear being followed."""
    form = Unmasked(model, anatomy, **options)
    with tolerating(RuntimeError, TypeError), torch.no_grad():
        form.probabilities = _are_probabilities(form(images).float())
        return form
    return None


def _is_linear_up_front(form: Unmasked | None, images: Tensor, others: Tensor) -> bool:
    """Whether nothing but resizing and normalising comes before the network, which leaves nothing to go around."""
    if form is None:
        return True
    one, other, between = (form.network_inputs(part) for part in (images, others, (images + others) / 2))
    return len(one) == len(other) == len(between) and all(
        a.shape == b.shape == c.shape and _are_close((a + b) / 2, c)
        for (_, a), (_, b), (_, c) in zip(one, other, between, strict=True)
    )


def _has_gradient(model: nn.Module, images: Tensor) -> bool | None:
    """False if it is mostly zero, and None if it can't be taken at all."""
    with tolerating(NoGradient, RuntimeError, TypeError):  # the last two are what leaving torch raises
        return bool(2 * _probe(model, margin, images)[2].flatten(1).any(1).sum() >= len(images))
    return None


def _probe(model: nn.Module, loss: Loss, images: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    def against_own_answer(logits: Tensor, _: Tensor, targeted: bool) -> Tensor:
        return loss(logits, logits.argmax(1), targeted)

    rows = torch.arange(len(images), device=images.device)
    return loss_probe(lambda points: call(model, points).float(), against_own_answer, rows)(images, rows)


def _are_probabilities(output: Tensor) -> bool:
    return bool((output >= 0).all() and ((output.sum(1) - 1).abs() < 2e-2).all())


def _are_close(one: Tensor, other: Tensor) -> bool:
    tolerance = max(1e-4, 4 * torch.finfo(one.dtype).eps) * float(one.abs().max())  # GPU kernels may add in any order
    return torch.allclose(one, other, rtol=0, atol=tolerance, equal_nan=True)
