"""From a name to a model."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from numpy.typing import ArrayLike
from torch import nn

from . import checkpoints, hub
from .classifier import Classifier
from .own.names import is_file, network_and_weights
from .own.opening import is_own, open_own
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
    name: str | Path | nn.Module,
    architecture: str | None = None,
    *,
    weights: str | Path | None = None,
    mean: ArrayLike | None = None,
    std: ArrayLike | None = None,
    input_size: int | Sequence[int] | None = None,
    weights_key: str | None = None,
    image_shape: Sequence[int] | None = None,
) -> Classifier:
    """Open a zoo name, `timm:NAME`, a checkpoint, or an own network. The model is in eval mode.

    An own network is `FILE.py:CLASS`, a TorchScript or .pt2 file, or a module, and `weights` are loaded into it. Naming
    such a file runs its code. It is tried on `image_shape`, the channels, height and width of the images to come.

    The rest is for a checkpoint that doesn't describe itself: its network, how it normalised [0, 1] pixels, its images'
    side or height and width, and which of several sets of weights to take. A warning says whatever had to be assumed.
    """
    source = name if isinstance(name, nn.Module) else str(name)
    if isinstance(source, str) and weights is None:
        source, weights = network_and_weights(source)
    if weights is None and isinstance(source, str) and architecture and is_own(architecture):
        source, weights, architecture = architecture, source, None
    if weights is not None and not (weights := Path(weights).expanduser()).is_file():
        raise ValueError(f"there is no file of weights at {weights}")
    is_ours = isinstance(source, str) and (source in names() or not is_own(source))
    if architecture and (weights or not is_ours):
        raise ValueError(f"the model names its network already, so leave out --architecture {architecture}")
    if is_ours and weights:
        if source in names() or is_file(str(source)):
            raise ValueError(f"{source} has weights of its own. --weights is for a network, such as FILE.py:CLASS.")
        source, architecture = str(weights), str(source)
    if weights and isinstance(source, Classifier):  # as it was saved
        source = source.network

    stated = Stated.of(architecture, mean, std, input_size, weights_key)
    with torch.random.fork_rng(devices=[]):  # initial weights must not use up the caller's random numbers
        if is_ours:
            model = stated.applied_to(_load(str(source), stated))
        else:
            model = open_own(source, Path(weights) if weights else None, stated, image_shape)
    if model.guess and model.guess.said:
        called = type(name).__name__ if isinstance(name, nn.Module) else name
        warnings.warn(f"{called}: {model.guess.said}", stacklevel=2)
    return model.eval()


def _load(name: str, stated: Stated) -> Classifier:
    if name in STAND_INS:
        warnings.warn(f"timm lacks {name}; {STAND_INS[name]} stands in for it", stacklevel=3)
    if name in IMAGENET or name in STAND_INS:
        return hub.load_pretrained(hub.PREFIX + (IMAGENET | STAND_INS)[name])
    if name in names():
        model = checkpoints.read(WEIGHTS / f"{name}.safetensors", stated)
        model.class_names = CLASS_NAMES[name.partition("/")[0]]
        return model
    if is_file(name):
        return checkpoints.read(Path(name), stated)
    if name.startswith((hub.PREFIX, "timm/")):  # the second is how the hub, and so an entry's "weights", spells it
        return hub.load_pretrained(hub.PREFIX + name[len(hub.PREFIX) :])
    if (Path(name) / "saved_model.pb").is_file() or Path(f"{name}.index").is_file():
        raise other_formats.refusal(Path(name), other_formats.TENSORFLOW)
    if Path(name).is_dir():
        raise ValueError(f"{name} is a folder; name the checkpoint file in it")
    raise ValueError(
        f"{name!r} is not a file, FILE.py:CLASS, timm:NAME or a zoo name; the zoo has {', '.join(names())}"
    )
