"""The defense itself."""

import copy
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from ... import attacks, models
from ...attacks.checks import check_images
from ...attacks.gradients import loss_probe
from ...attacks.loop import Ball, ascend
from ...attacks.losses import unsaturated_cross_entropy
from ...attacks.moves import sign_steps, uniform_start
from ...attacks.victim import as_module
from ...models.calling import call
from ...models.hardware import has_native_bf16
from ...models.moving import copy_on_best_device
from ..training.augment import shift_and_flip
from ..training.data import check_arrays
from .settings import PostTraining

SEARCH_STEPS, STEP_SHARE, MOMENTUM = 20, 1.25, 0.9
SIGNS = {"pos": (1, 1), "neg": (-1, -1), "both": (1, -1)}  # of the fixed perturbation, on each half
DEFAULTS = PostTraining()


class PostTrainer:
    """`model` is never changed. The training set is 8-bit NHWC images with labels from 0."""

    def __init__(
        self, model: nn.Module, images: NDArray[np.uint8], labels: NDArray[Any], settings: PostTraining = DEFAULTS
    ) -> None:
        check_arrays(images, labels, 2**31, "training ")
        sample = torch.tensor(images[:1]).permute(0, 3, 1, 2) / 255
        self.base = copy_on_best_device(as_module(model), sample).requires_grad_()
        if not list(self.base.parameters()):
            raise ValueError("post-training tunes weights, but this model has none. Pass it before torch.jit.freeze.")
        self.device, self.settings = next(self.base.parameters()).device, settings
        with suppress(NotImplementedError):  # an exported module keeps the mode that it was exported in
            self.base.eval()
        if isinstance(model, models.Classifier):
            self.base.to(memory_format=torch.channels_last)
        self.pixels = torch.tensor(images, device=self.device).permute(0, 3, 1, 2)
        self.classes = models.logits(self.base, self.pixels[:1] / 255).shape[1]
        check_arrays(images, labels, self.classes, "training ")
        self.labels = torch.tensor(labels.astype(np.int64), device=self.device)
        self.rows = [torch.nonzero(self.labels == label)[:, 0] for label in range(self.classes)]
        if lacking := [label for label, rows in enumerate(self.rows) if not len(rows)]:
            raise ValueError(f"the training set has no image of class {lacking[0]}")

    def predict(self, images: Tensor, seed: int = 0) -> Tensor:
        """Each image's answer depends on that image and the seed alone."""
        check_images(images)
        answers = [models.predict(self.tuned_for(image, seed), image) for image in images.split(1) if len(image)]
        return torch.cat(answers) if answers else images.new_zeros(0, dtype=torch.int64)

    def tuned_for(self, image: Tensor, seed: int) -> nn.Module:
        """A copy tuned for this batch of one. It stays in eval mode, so its batch statistics are the base model's."""
        settings, image = self.settings, image.to(self.device)
        if image.shape[1:] != self.pixels.shape[1:]:
            raise ValueError(f"images have shape {list(image.shape[1:])}, training ones {list(self.pixels.shape[1:])}")
        original = int(models.predict(self.base, image))
        nearby = self.search(image, original)
        neighbour = int(models.predict(self.base, nearby))
        if neighbour == original and settings.pt_data == "ori_neigh":
            return self.base

        tuned = copy.deepcopy(self.base)
        optimiser = torch.optim.SGD(tuned.parameters(), settings.pt_lr, MOMENTUM, nesterov=True)
        with torch.random.fork_rng([self.device] if self.device.type == "cuda" else []), torch.enable_grad():
            torch.manual_seed(seed)
            for _ in range(settings.pt_iter):
                batch, labels = self.draw(original, neighbour)
                with torch.autocast(self.device.type, torch.bfloat16, has_native_bf16(self.device)):
                    logits = call(tuned, self.perturb(tuned, batch, labels, nearby - image))
                optimiser.zero_grad()
                F.cross_entropy(logits.float(), labels).backward()
                optimiser.step()
        return tuned

    def search(self, image: Tensor, original: int) -> Tensor:
        """A point just across the nearest boundary."""
        eps, is_targeted = self.settings.pt_eps, self.settings.neigh_method == "targeted"
        others = [label for label in range(self.classes) if label != original]
        aims = torch.tensor(others if is_targeted else [original], device=self.device)
        points = attacks.pgd(
            self.base,
            image.expand(len(aims), -1, -1, -1),
            aims,
            eps=eps,
            steps=SEARCH_STEPS,
            step_size=STEP_SHARE * eps,
            targeted=is_targeted,
            random_start=False,
            stop_early=True,
        )
        return points[F.cross_entropy(models.logits(self.base, points), aims, reduction="none").argmin()][None]

    def draw(self, original: int, neighbour: int) -> tuple[Tensor, Tensor]:
        settings = self.settings
        if settings.pt_data == "train":
            rows = torch.randint(len(self.labels), (2 * settings.pt_batch,), device=self.device)
        else:
            second = neighbour if settings.pt_data == "ori_neigh" else int(torch.randint(self.classes, ()))
            halves = (self.rows[original], self.rows[second])
            rows = torch.cat(
                [half[torch.randint(len(half), (settings.pt_batch,), device=self.device)] for half in halves]
            )
        pixels = shift_and_flip(self.pixels[rows], settings.shift, settings.flip)
        layout = torch.channels_last if isinstance(self.base, models.Classifier) else torch.contiguous_format
        return pixels.to(torch.float32, memory_format=layout) / 255, self.labels[rows]

    def perturb(self, model: nn.Module, batch: Tensor, labels: Tensor, offset: Tensor) -> Tensor:
        """As published, the result is not clipped to [0, 1]."""
        settings, eps = self.settings, self.settings.pt_eps
        if settings.pt_method == "adv":
            probe, move = (
                loss_probe(partial(call, model), unsaturated_cross_entropy, labels),
                sign_steps(STEP_SHARE * eps),
            )
            return ascend(probe, move, uniform_start(batch, eps, None), Ball(batch - eps, batch + eps), 1)
        if settings.pt_method == "dir_adv":
            for half, sign in zip(batch.chunk(2), SIGNS[settings.adv_dir or "both"], strict=True):
                half.add_(offset, alpha=sign)
        return batch
