"""Sharing a time limit between batches and steps."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

import torch

SAFETY = 2.0  # a step must fit even if it takes this many times as long as the one before
RESERVE = 0.01  # of the limit, for handing the result back
TRIAL_SIZES = (1, 1, 4, 16, 64)


class Pace:
    def __init__(self, seconds: float, images: int) -> None:
        self.deadline = monotonic() + seconds * (1 - RESERVE)
        self.images_left = images
        self.step_seconds = 0.0  # for one image

    @contextmanager
    def batch(self, images: int) -> Iterator[None]:
        """The images of a batch that runs out of memory are still to do."""
        left = self.images_left
        try:
            yield
            left -= images
        finally:
            self.images_left = left

    def affordable(self, images: int, trial: Callable[[int], object]) -> int:
        """How many of a batch's images there is time for. `trial(n)` does the work of one step on n of them."""
        # A first pass, and a small one, overstate the cost many times, so a bad forecast gets a larger trial.
        for size in TRIAL_SIZES:
            if (self.step_seconds and self._fits(images)) or size > images or not self._fits(size):
                break
            started = monotonic()
            trial(size)
            self._note(started, size)
        affordable = next(count for count in range(images, -1, -1) if not count or self._fits(count))
        self.images_left -= images - affordable
        return affordable

    def steps(self, images: int) -> Iterator[tuple[float, float]]:
        """For each step that this batch has time for: the share of its time used, and its likely steps in all."""
        started = now = monotonic()
        share = max(1e-9, (self.deadline - started) * images / self.images_left)
        while True:  # an affordable batch gets one step whatever its share, since the first is worth the most
            yield (now - started) / share, share / (self.step_seconds * images)
            now = self._note(now, images)
            if not self._fits(images) or now + self.step_seconds * images / 2 > started + share:
                return

    def _fits(self, images: int) -> bool:
        return monotonic() + SAFETY * self.step_seconds * images < self.deadline

    def _note(self, since: float, images: int) -> float:
        """Take the time of a step that began at `since`, and return the present."""
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        now = monotonic()
        self.step_seconds = max(1e-9, now - since) / images
        return now
