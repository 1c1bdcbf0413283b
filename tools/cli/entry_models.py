"""The model that `new --model` is given. It is tried on the arena's images before anything is written."""

import re
import shutil
from contextlib import chdir
from functools import partial
from pathlib import Path

from ... import models
from ...harness.arena import Arena
from ...harness.common.errors import ArenaError
from ...harness.common.files import some_of
from ...harness.game import Track
from ...models import hub, zoo
from ...models.own.names import file_and_maker, is_file
from ...models.own.wrapper import OwnClassifier
from ..datasets.arrays import Arrays, as_images, load_arrays
from ..scaffolding.entries import EntryModel
from ..suiting.check import FOR_A_GUESS, GO_ON, Pairing
from .explaining import explained
from .given_models import ModelOptions
from .terminal import notice

WEIGHTS = "weights.safetensors"


def entry_model(arena: Arena, track: Track, name: str, options: ModelOptions) -> EntryModel:
    with chdir(arena.root):
        data = load_arrays(arena.settings.model_copy(update={"images": FOR_A_GUESS}), exact=False)
    # An untargeted attack can move away from any model's own answer.
    classes_matter = (track.is_targeted or not track.is_attack) and not options.allow_mismatch
    if not is_file(name) and (on_hub := _hub_name(name)):
        return _from_hub(on_hub, options, data, classes_matter)

    model = options.load(name, data)
    given_order = model.class_names
    _check_classes(name, model.spec.classes, data, is_exact=False)
    if not models.logits(model, as_images(data.pixels[:2])).isfinite().all():
        raise ArenaError(f"{name} answers NaN, so its training probably diverged. Use an earlier checkpoint.")
    if classes_matter or model.spec.classes == data.classes:
        try:
            Pairing(model, data, name, arena.settings.dataset).align_classes(options.allow_mismatch, notice)
            options.check(model, name, data, arena.settings.dataset)
        except ArenaError as error:  # an arena says this in its settings
            raise ArenaError(re.sub(r"pass --first-label", "in arena.toml set first_label =", str(error))) from error

    if isinstance(model, OwnClassifier):
        return _with_its_code(model)
    is_as_given = model.class_names == given_order and not (options.describes_a_file() or options.architecture)
    if is_as_given and not is_file(name):
        return EntryModel("models", name)
    # In our own format, the entry need assume nothing when it loads the file.
    is_ours = is_as_given and model.guess is None and name.endswith(".safetensors")
    write = partial(shutil.copyfile, name) if is_ours else partial(models.save, model)
    file = f"{Path(options.weights or name).stem.replace('@', '_')}.safetensors"
    return EntryModel("models", f"./{file}", {file: write})


def _with_its_code(model: OwnClassifier) -> EntryModel:
    """In a folder of its own, where no file can take the place of the entry's script."""
    files = {f"network/{place}": partial(shutil.copyfile, file) for place, file in model.files.items()}
    _, maker = file_and_maker(model.spec.architecture)
    network = f"./{next(iter(files))}{maker and ':'}{maker}"
    if "@" in network:
        raise ArenaError(f"in an entry's metadata.json an @ begins a revision, so rename what has one in {network}")
    notice(f"Copying {some_of(model.files, 10)} into the entry's network/. Add any other file that it reads.")
    return EntryModel("models", f"{network}+{WEIGHTS}", files | {WEIGHTS: partial(models.save, model)})


def _hub_name(name: str) -> str | None:
    return (
        name[len(hub.PREFIX) :] if name.startswith((hub.PREFIX, "timm/")) else (zoo.IMAGENET | zoo.STAND_INS).get(name)
    )


def _from_hub(name: str, options: ModelOptions, data: Arrays, classes_matter: bool) -> EntryModel:
    """Nothing is downloaded until it plays."""
    import timm  # takes seconds

    if options.describes_a_file() or options.architecture:
        raise ArenaError(f"timm describes {name} itself; --architecture, --mean and the like are for a file")
    with explained():
        classes = hub.spec_of(name).classes
    repository = getattr(timm.get_pretrained_cfg(name), "hf_hub_id", None) or ""  # with the tag, if none was given
    if not repository.startswith("timm/"):
        raise ArenaError(f"timm has no weights of its own for {name} on the hub; timm.list_pretrained() names those")
    _check_classes(name, classes, data, is_exact=classes_matter)
    return EntryModel("weights", repository)


def _check_classes(name: str, classes: int, data: Arrays, *, is_exact: bool) -> None:
    if classes < data.classes or (is_exact and classes > data.classes):
        raise ArenaError(
            f"{name} has {classes} classes, but this arena has {data.classes}. Use a model for the arena's images, "
            f"such as `advarena train` makes. {GO_ON if classes > data.classes else ''}".rstrip()
        )
