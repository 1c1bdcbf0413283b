"""The public datasets that `advarena data` keeps, by name."""

import os
from pathlib import Path
from typing import Literal

Split = Literal["train", "test"]

BUILT_IN = ("fashion",)
DIGITS = [str(digit) for digit in range(10)]
CLASS_NAMES = {
    "cifar10": ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"],
    "fashion": [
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
    ],
    "mnist": DIGITS,
    "svhn": DIGITS,
}


def is_public(name: str, root: Path = Path()) -> bool:
    """A folder of that name goes first, unless the name is built in."""
    return name in BUILT_IN or (name in CLASS_NAMES and not (root / name).exists())


def data_folder() -> Path:
    return Path(os.environ.get("ADVARENA_DATA") or "~/.local/share/advarena").expanduser()


def kept_at(name: str, split: Split) -> Path:
    return data_folder() / name / f"{split}.npz"
