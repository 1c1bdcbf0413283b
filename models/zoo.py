"""From a name to a model."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike

from . import checkpoints, hub
from .classifier import Classifier
from .published import other_formats
from .stated import Stated

WEIGHTS = Path(__file__).with_name("weights")
CLASS_NAMES = {
    "cifar10": ("airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"),
    "fashion": (
        "T-shirt/top",
        "Trouser",
        "Pullover",
        "Dress",
        "Coat",
        "Sandal",
        "Shirt",
        "Sneaker",
        "Bag",
        "Ankle boot",
    ),
}

# The eight models that the 2017 entries used, as timm has them.
IMAGENET = {
    "imagenet/inception_v3": "inception_v3.tf_in1k",
    "imagenet/adv_inception_v3": "inception_v3.tf_adv_in1k",
    "imagenet/inception_v4": "inception_v4.tf_in1k",
    "imagenet/inception_resnet_v2": "inception_resnet_v2.tf_in1k",
    "imagenet/ens_adv_inception_resnet_v2": "inception_resnet_v2.tf_ens_adv_in1k",
}
STAND_INS = {
    "imagenet/ens3_adv_inception_v3": "inception_v3.tf_adv_in1k",
    "imagenet/ens4_adv_inception_v3": "inception_v3.tf_adv_in1k",
    "imagenet/resnet_v2_152": "resnet152.tv_in1k",
}


def names() -> list[str]:
    """Every zoo name, as `<dataset>/<method>`."""
    shipped = (f"{path.parent.name}/{path.stem}" for path in WEIGHTS.glob("*/*.safetensors"))
    return sorted([*shipped, *IMAGENET, *STAND_INS])


def load(
    name: str | Path,
    architecture: str | None = None,
    *,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    input_size: int | Sequence[int] | None = None,
    weights_key: str | None = None,
) -> Classifier:
    """Open a zoo name, `timm:NAME` or a checkpoint file. The model is on the CPU, in eval mode.

    The rest is for a checkpoint that doesn't describe itself: its network, how it normalised [0, 1] pixels, its images'
    side or height and width, and which of several sets of weights to take. A warning says whatever had to be assumed.
    """
    size = (input_size, input_size) if isinstance(input_size, int) else input_size
    stated = Stated(architecture, _numbers(mean), _numbers(std), size, weights_key)
    with torch.random.fork_rng(devices=[]):  # initial weights must not use up the caller's random numbers
        model = stated.applied_to(_load(str(name), stated)).eval()
    if model.guess and model.guess.said:
        warnings.warn(f"{name}: {model.guess.said}", stacklevel=2)
    return model


def _numbers(values: ArrayLike | None) -> tuple[float, ...] | None:
    return None if values is None else tuple(np.asarray(values).astype(float).ravel().tolist())


def _load(name: str, stated: Stated) -> Classifier:
    if name in STAND_INS:
        warnings.warn(f"timm lacks {name}; {STAND_INS[name]} stands in for it", stacklevel=3)
    if name in IMAGENET or name in STAND_INS:
        return hub.load_pretrained(hub.PREFIX + (IMAGENET | STAND_INS)[name])
    if name in names():
        model = checkpoints.read(WEIGHTS / f"{name}.safetensors", stated)
        model.class_names = CLASS_NAMES[name.partition("/")[0]]
        return model
    if Path(name).is_file():
        return checkpoints.read(Path(name), stated)
    if name.startswith((hub.PREFIX, "timm/")):  # the second is how the hub, and so an entry's "weights", spells it
        return hub.load_pretrained(hub.PREFIX + name[len(hub.PREFIX) :])
    if (Path(name) / "saved_model.pb").is_file() or Path(f"{name}.index").is_file():
        raise other_formats.refusal(Path(name), other_formats.TENSORFLOW)
    if Path(name).is_dir():
        raise ValueError(f"{name} is a folder; name the checkpoint file in it")
    raise ValueError(f"{name!r} is not a file, timm:NAME or a zoo name; the zoo has {', '.join(names())}")
