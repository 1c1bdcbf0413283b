"""From the settings to a dataset: find it, read it, and settle how its classes are numbered."""

from dataclasses import replace
from pathlib import Path

from ..arena.settings import MAX_CLASSES, Settings
from ..common.errors import ArenaError
from ..common.files import is_there
from ..common.text import printable
from .arrays import list_npz
from .class_folders import Wanted
from .class_names import labels_by_name, read_class_names
from .dataset import Dataset, Listing
from .folders import list_folder
from .pictures import Pictures
from .problems import Kind, Problems
from .public import BUILT_IN, CLASS_NAMES, Split, is_public, kept_at

MOST_TITLE_LINES = 3
MOST_UNNAMED = 100_000

OUTSIDE = Kind("number", "for no class", "Correct them, or check `classes`, `first_label` and `class_names`.")
OWN_TARGET = Kind("image", "whose target is its label", "Change or clear those targets.")
MOVED = Kind("class", "that class_names gives another number", "Put class_names in this order, or leave it unset.")


def locate(settings: Settings, root: Path, split: Split = "test") -> Path:
    """`split` matters for a public name alone."""
    name = settings.dataset
    if name in BUILT_IN and split == "test":
        return Path(__file__).with_name(f"{name}.npz")
    return kept_at(name, split) if is_public(name, root) else (root / Path(name).expanduser()).resolve()


def load_dataset(settings: Settings, root: Path, split: Split = "test") -> Dataset:
    given = settings.class_names or None
    names = read_class_names(root / given) if isinstance(given, str) else given
    listing = list_dataset(settings, root, split, Wanted(names, settings.first_label))
    if isinstance(given, str) and isinstance(names, list) and not settings.classes:
        _check_count_of_names(root / given, names, listing)
    source = root / given if isinstance(given, str) else "class_names" if given else locate(settings, root, split)
    dataset = numbered(replace(listing, class_names=names or listing.class_names), settings, root, split, source)
    if names and not dataset.is_public:
        _check_own_names(listing, dataset)
    return dataset


def list_dataset(settings: Settings, root: Path, split: Split, wanted: Wanted) -> Listing:
    name, path, public = settings.dataset, locate(settings, root, split), is_public(settings.dataset, root)
    if not is_there(path):
        if public:
            raise ArenaError(f"the {split} images of {name} are not here yet. Run: advarena data get {name}")
        raise ArenaError(f"dataset {name!r} is not one of {', '.join(CLASS_NAMES)}, and {path} is missing")
    listing = list_folder(path, split, wanted) if path.is_dir() else list_npz(path)
    if not listing.ids:
        raise ArenaError(f"{path} holds no images")
    return replace(listing, class_names=CLASS_NAMES[name], first_label=0) if public else listing


def numbered(listing: Listing, settings: Settings, root: Path, split: Split, named_in: object) -> Dataset:
    path, public, names = locate(settings, root, split), is_public(settings.dataset, root), listing.class_names
    seen = {
        *listing.labels,
        *listing.empty_classes,
        *(target for target in listing.targets if target is not None),
        *(names if isinstance(names, dict) else ()),
    }
    stated = listing.first_label if settings.first_label is None else settings.first_label
    classes = settings.classes or (max(2, len(names)) if isinstance(names, list) else None)
    first = _first_label(min(seen), max(seen), classes, listing.usual_first_label) if stated is None else stated
    classes = classes or min(max(2, max(seen) - first + 1), MAX_CLASSES)
    _check_labels(path, listing, range(first, first + classes))
    if isinstance(names, list) and len(names) != classes:
        raise ArenaError(f"{named_in} has {len(names)} names, starting with {names[:1]}, but classes is {classes}")
    if isinstance(names, dict):
        if classes - len(names) > MOST_UNNAMED:
            raise ArenaError(
                f"{named_in} names {len(names)} classes, but their numbers run from {first} to {first + classes - 1}. "
                "Is one mistyped?"
            )
        names = [names.get(label) or str(label) for label in range(first, first + classes)]
    title = printable(settings.dataset if public else path.name if path.is_dir() else path.stem)
    pictures = Pictures(title, listing.ids, listing.read, (side, side) if (side := settings.image_size) else None)
    return Dataset(title, listing, classes, first, names, pictures, public, stated is None and min(seen) != 0)


def _check_count_of_names(path: Path, names: list[str], listing: Listing) -> None:
    """A title above the names would shift every one of them, and add a class that is none."""
    used = {*listing.labels, *listing.empty_classes}
    if len(used) == max(used) - min(used) + 1 and 0 < len(names) - len(used) <= MOST_TITLE_LINES:
        raise ArenaError(
            f"{path} has {len(names)} names, starting with {names[0]!r:.80}, but the labels show {len(used)} classes. "
            f"Take out any title, or set classes = {len(names)}."
        )


def _check_own_names(listing: Listing, dataset: Dataset) -> None:
    """The settings may give a set's classes new titles, but not each other's."""
    own, first, problems = listing.class_names or {}, dataset.first_label, Problems(dataset.name)
    own = own if isinstance(own, dict) else dict(enumerate(own, first))
    given = dict(enumerate(dataset.class_names or (), first))
    labels = labels_by_name(own.values(), given)
    moved = (label for label, name in own.items() if name != given.get(label) and labels.get(name, label) != label)
    problems.add(MOVED, *(f"{own[label]} is {label}, not {labels[own[label]]}" for label in moved))
    problems.check()


def _first_label(lowest: int, highest: int, classes: int | None, usual: int) -> int:
    if lowest == 0 or (classes is not None and highest == lowest + classes - 1):
        return lowest
    return 1 if (lowest == 1 and classes is None) or highest == classes else usual


def _check_labels(path: Path, listing: Listing, allowed: range) -> None:
    problems, outside = Problems(path), f"outside {allowed[0]} to {allowed[-1]}"
    for image_id, label, target in zip(listing.ids, listing.labels, listing.targets, strict=True):
        if label not in allowed:
            problems.add(OUTSIDE, f"image {image_id} has label {label}, {outside}")
        if target is not None and target not in allowed:
            problems.add(OUTSIDE, f"image {image_id} has target {target}, {outside}")
        elif target == label:
            problems.add(OWN_TARGET, f"image {image_id} has its true label {label} as its target")
    problems.check()
