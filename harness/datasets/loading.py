"""From the settings to a dataset: find it, read it, and settle how its classes are numbered."""

from dataclasses import replace
from pathlib import Path

from ..errors import ArenaError
from ..public_data import BUILT_IN, CLASS_NAMES, Split, is_public, kept_at
from ..settings import MAX_CLASSES, Settings
from ..text import printable
from .arrays import list_npz
from .class_names import read_class_names
from .dataset import Dataset, Listing
from .folders import list_folder

MOST_TITLE_LINES = 3
MOST_UNNAMED = 100_000


def locate(settings: Settings, root: Path, split: Split = "test") -> Path:
    """`split` matters for a public name alone."""
    name = settings.dataset
    if name in BUILT_IN and split == "test":
        return Path(__file__).with_name(f"{name}.npz")
    return kept_at(name, split) if is_public(name, root) else (root / Path(name).expanduser()).resolve()


def load_dataset(settings: Settings, root: Path, split: Split = "test") -> Dataset:
    name, path = settings.dataset, locate(settings, root, split)
    public = is_public(name, root)
    if not path.exists():
        if public:
            raise ArenaError(f"the {split} images of {name} are not here yet. Run: advarena data get {name}")
        raise ArenaError(f"dataset {name!r} is not one of {', '.join(CLASS_NAMES)}, and {path} is missing")
    given = settings.class_names or (CLASS_NAMES[name] if public else None)
    names = read_class_names(root / given) if isinstance(given, str) else given
    in_order = names if isinstance(names, list) else None

    listing = list_folder(path, in_order, settings.first_label) if path.is_dir() else list_npz(path)
    if not listing.ids:
        raise ArenaError(f"{path} holds no images")
    if isinstance(names, dict):
        listing = replace(listing, class_names=names)

    if isinstance(given, str) and in_order and not settings.classes:
        _check_count_of_names(root / given, in_order, listing)

    first, classes = _numbering(listing, settings.first_label, settings.classes or (len(in_order or ()) or None))
    _check_labels(path, listing, range(first, first + min(classes, MAX_CLASSES)))
    if listing.class_names and classes - len(listing.class_names) > MOST_UNNAMED:
        named_in = root / given if isinstance(given, str) else path
        raise ArenaError(
            f"{named_in} names {len(listing.class_names)} classes, but their numbers run from {first} to "
            f"{first + classes - 1}. Is one mistyped?"
        )
    if in_order is not None and len(in_order) != classes:
        source = root / given if isinstance(given, str) else "class_names"
        raise ArenaError(f"{source} has {len(in_order)} names, starting with {in_order[:1]}, but classes is {classes}")
    if in_order is None and listing.class_names:
        in_order = [listing.class_names.get(label) or str(label) for label in range(first, first + classes)]
    title = name if public else path.name if path.is_dir() else path.stem
    return Dataset(printable(title), listing, classes, first, in_order, settings.image_size, public)


def _check_count_of_names(path: Path, names: list[str], listing: Listing) -> None:
    """A title above the names would shift every one of them, and add a class that is none."""
    used = set(listing.labels)
    if len(used) == max(used) - min(used) + 1 and 0 < len(names) - len(used) <= MOST_TITLE_LINES:
        raise ArenaError(
            f"{path} has {len(names)} names, starting with {names[0]!r:.80}, but the labels show {len(used)} classes. "
            f"Take out any title, or set classes = {len(names)}."
        )


def _numbering(listing: Listing, first: int | None, classes: int | None) -> tuple[int, int]:
    seen = {
        *listing.labels,
        *(target for target in listing.targets if target is not None),
        *(listing.class_names or ()),
    }
    lowest, highest = min(seen), max(seen)
    if first is None:
        if lowest == 0 or (classes is not None and highest == lowest + classes - 1):
            first = lowest
        elif (lowest == 1 and classes is None) or highest == classes:
            first = 1
        else:
            first = listing.usual_first_label
    return first, classes or max(2, highest - first + 1)


def _check_labels(path: Path, listing: Listing, allowed: range) -> None:
    for image_id, label, target in zip(listing.ids, listing.labels, listing.targets, strict=True):
        for role, value in (("label", label), ("target", target)):
            if value is not None and value not in allowed:
                raise ArenaError(
                    f"{path}: image {image_id} has {role} {value}, outside {allowed[0]} to {allowed[-1]}. "
                    "Check `classes` and `first_label`."
                )
        if target == label:
            raise ArenaError(f"{path}: image {image_id} has its true label {label} as its target. Change or clear it.")
