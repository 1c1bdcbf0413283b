"""From a name to a model."""

from pathlib import Path

from . import checkpoints
from .classifier import Classifier
from .hub import load_timm

WEIGHTS = Path(__file__).with_name("weights")


def names() -> list[str]:
    """Every zoo name, as `<dataset>/<method>`."""
    return sorted(f"{path.parent.name}/{path.stem}" for path in WEIGHTS.glob("*/*.safetensors"))


def load(name: str | Path) -> Classifier:
    """Open a zoo name, `timm:NAME` or a checkpoint file. The model is on the CPU, in eval mode."""
    name = str(name)
    if name in names():
        return checkpoints.read(WEIGHTS / f"{name}.safetensors").eval()
    if Path(name).is_file():
        return checkpoints.read(Path(name)).eval()
    if name.startswith(("timm:", "timm/")):  # the second is how the hub, and so an entry's "weights", spells it
        return load_timm(name[len("timm:") :]).eval()
    raise ValueError(f"{name!r} is not a file, timm:NAME or a zoo name; the zoo has {', '.join(names())}")
