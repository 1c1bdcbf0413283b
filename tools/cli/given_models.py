"""The options of every command that is given a model, and opening it for that command's images."""

import warnings
import zipfile
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from ...defenses.fields import about
from ...harness.common.errors import ArenaError
from .option_groups import given

if TYPE_CHECKING:
    from ...harness.arena.settings import Settings
    from ...harness.datasets.public import Split
    from ...models import Classifier
    from ..datasets.arrays import Arrays

BESIDE_A_RECIPE = ("weights", "mean", "std", "input_size", "weights_key", "allow_mismatch")  # it has an architecture


@dataclass(frozen=True)
class ModelOptions:
    architecture: Annotated[str | None, about("For a checkpoint whose keys don't tell.")] = None
    weights: Annotated[str | None, about("The checkpoint for a model that is given as FILE.py:CLASS.")] = None
    mean: Annotated[str | None, about("What training took from [0, 1] pixels, as 0.49,0.48,0.45.")] = None
    std: Annotated[str | None, about("What it then divided them by.")] = None
    input_size: Annotated[str | None, about("The side of the model's own images, or height,width.")] = None
    weights_key: Annotated[str | None, about("Which of a checkpoint's several sets of weights to use.")] = None
    allow_mismatch: Annotated[bool, about("Go on although the model seems not to suit the labels.")] = False

    @classmethod
    def take(cls, options: dict[str, Any]) -> ModelOptions:
        """Out of a command's `**options`."""
        return cls(**given({field.name: options.pop(field.name, None) for field in fields(cls)}))

    def describes_a_file(self) -> bool:
        return any((self.weights, self.mean, self.std, self.input_size, self.weights_key))

    def load(self, name: str, data: Arrays | None = None) -> Classifier:
        """An own network is fitted to the images of `data`."""
        from ... import models
        from .explaining import explained
        from .terminal import notice

        with explained(), warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always", UserWarning)
            shape = image_shape(data) if data else None
            model = models.load(name, self.architecture, weights=self.weights, image_shape=shape, **self.stated())
        for warning in warned:
            notice(str(warning.message))
        return model

    def stated(self) -> dict[str, Any]:
        """As the library takes them."""
        size = _numbers("--input-size", self.input_size, int)
        return {
            "mean": _numbers("--mean", self.mean, float),
            "std": _numbers("--std", self.std, float),
            "input_size": size[0] if size and len(size) == 1 else size,
            "weights_key": self.weights_key,
        }

    def load_for(
        self, name: str, data: Arrays, source: Settings, split: Split = "test", noise: float = 0
    ) -> Classifier:
        """With its classes in the order of `data`, which was read from `source`. Stops if the two don't go together."""
        from ..datasets.arrays import load_arrays
        from ..suiting.check import Pairing
        from .terminal import notice

        model = self.load(name, data)
        pairing = Pairing(model, data, name, source.dataset)
        pairing.align_classes(self.allow_mismatch, notice)
        if not self.allow_mismatch and len(data.labels) == (source.images or 0) < pairing.images_needed():
            data = load_arrays(source.model_copy(update={"images": pairing.images_needed()}), split)
        self.check(model, name, data, source.dataset, noise)
        return model

    def check(self, model: Classifier, name: str, data: Arrays, dataset: str, noise: float = 0) -> None:
        from ..suiting.check import Pairing
        from .explaining import explained

        if not self.allow_mismatch and not _is_attacked(Path(dataset)):
            with explained():
                Pairing(model, data, name, dataset).check_answers(noise)


def image_shape(data: Arrays) -> tuple[int, ...]:
    height, width, channels = data.pixels.shape[1:]
    return channels, height, width


def assumed(model: Classifier) -> dict[str, str]:
    """For a command's JSON."""
    return {"assumed": model.guess.said} if model.guess and model.guess.said else {}


def _is_attacked(dataset: Path) -> bool:
    """What `evaluate --save` wrote is meant to be misclassified."""
    if not zipfile.is_zipfile(dataset := dataset.expanduser()):
        return False
    with zipfile.ZipFile(dataset) as archive:
        return "robust.npy" in archive.namelist()


def _numbers(option: str, text: str | None, kind: type) -> list[Any] | None:
    if text is None:
        return None
    try:
        return [kind(word) for word in text.strip("()[] ").replace(",", " ").replace("x", " ").split() or [text]]
    except ValueError as error:
        raise ArenaError(f"{option} takes a number, or several with commas between them, not {text!r}") from error
