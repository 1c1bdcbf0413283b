"""From a name to a model."""

import warnings
from pathlib import Path

import torch

from . import checkpoints, hub
from .classifier import Classifier

WEIGHTS = Path(__file__).with_name("weights")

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


def load(name: str | Path, architecture: str | None = None) -> Classifier:
    """Open a zoo name, `timm:NAME` or a checkpoint file. The model is on the CPU, in eval mode.

    `architecture` is for a published checkpoint whose keys don't tell which network it is.
    """
    with torch.random.fork_rng(devices=[]):  # initial weights must not use up the caller's random numbers
        return _load(str(name), architecture).eval()


def _load(name: str, architecture: str | None) -> Classifier:
    if name in STAND_INS:
        warnings.warn(f"timm lacks {name}; {STAND_INS[name]} stands in for it", stacklevel=3)
    if name in IMAGENET or name in STAND_INS:
        return hub.load_pretrained(hub.PREFIX + (IMAGENET | STAND_INS)[name])
    if name in names():
        return checkpoints.read(WEIGHTS / f"{name}.safetensors")
    if Path(name).is_file():
        return checkpoints.read(Path(name), architecture)
    if name.startswith((hub.PREFIX, "timm/")):  # the second is how the hub, and so an entry's "weights", spells it
        return hub.load_pretrained(hub.PREFIX + name[len(hub.PREFIX) :])
    raise ValueError(f"{name!r} is not a file, timm:NAME or a zoo name; the zoo has {', '.join(names())}")
