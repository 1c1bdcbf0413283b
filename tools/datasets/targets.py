"""The class that a targeted evaluation aims each image at."""

from dataclasses import replace

import numpy as np

from ...harness.common.errors import ArenaError
from .arrays import Arrays, say


def with_targets(data: Arrays, choice: str, seed: int) -> Arrays:
    """`choice` is "random", "dataset" or one of the dataset's labels. Images of their target's class are left out."""
    last_label = data.first_label + data.classes - 1
    if choice == "random":
        offsets = np.random.default_rng(abs(seed)).integers(1, max(2, data.classes), len(data.labels))
        targets = (data.labels + offsets) % data.classes
    elif choice == "dataset":
        if data.targets is None:
            raise ArenaError("the dataset gives no target for some images; try --targets random")
        targets = data.targets
    elif choice.isdecimal() and data.first_label <= int(choice) <= last_label:
        targets = np.full_like(data.labels, int(choice) - data.first_label)
    else:
        raise ArenaError(f"--targets takes random, dataset or a label from {data.first_label} to {last_label}")
    kept = targets != data.labels
    if not kept.all():
        say([f"Left out {(~kept).sum()} of the images, whose own class is the target."])
    return replace(data, pixels=data.pixels[kept], labels=data.labels[kept], targets=targets[kept])
