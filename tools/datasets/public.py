"""Getting or importing a public dataset. Only one that passes its checksums is kept."""

import gzip
import hashlib
import shutil
import socket
import sys
import tarfile
import zlib
from collections.abc import Callable
from contextlib import redirect_stdout
from http.client import HTTPException
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ...harness.arena.settings import Settings
from ...harness.common.errors import ArenaError
from ...harness.common.images import Pixels
from ...harness.common.writing import scratch_folder
from ...harness.datasets import load_dataset
from ...harness.datasets.public import CLASS_NAMES, Split, data_folder, kept_at
from .arrays import save_arrays

Labelled = tuple[Pixels, NDArray[np.int64]]

SPLITS: tuple[Split, ...] = get_args(Split)
LOADERS = {"cifar10": "CIFAR10", "fashion": "FashionMNIST", "mnist": "MNIST", "svhn": "SVHN"}
SILENCE_SECONDS = 60.0
DEBIAN_FASHION = Path("/usr/share/datasets/fashion-mnist")
# Of pixels and labels, so that a copy in any form can be checked. For SVHN there are only torchvision's, of its files.
CHECKSUMS = {
    "cifar10": (
        "f912919bdea371136f1aa4feed6beeca728015a5f08b1899a29c932a7e30be2b",
        "8193b3fbce55bec361cd1b8fd4880cb1649832dc4d6de6da1e7a21847a4843aa",
    ),
    "fashion": (
        "16d82e2b505296aa2b78bd5ea0992634f30419a4c97def7c907d154a35ac6157",
        "9f1ec356a747bfe4ebab3cfb722d3694c9ca737e2570f6f90cf31d7b6fd689d4",
    ),
    "mnist": (
        "edc0d1098aa497be14ace79ddd5171e5a3dcf9c4d196c015389203eb3ba1f59b",
        "c3f9adf9c66efb572b1f9326c3a511b45910c7173b97be66ceceeeeaef6b802b",
    ),
}


def is_kept(name: str) -> bool:
    return all(kept_at(name, split).exists() for split in SPLITS)


def download(name: str) -> None:
    if name == "fashion" and DEBIAN_FASHION.is_dir():
        import_from(name, DEBIAN_FASHION)
        return
    usual = socket.getdefaulttimeout()
    socket.setdefaulttimeout(SILENCE_SECONDS)  # torchvision sets none, and would wait for ever on a stalled server
    try:
        _keep(name, lambda scratch: [_load(name, scratch, split, download=True) for split in SPLITS])
    finally:
        socket.setdefaulttimeout(usual)


def import_from(name: str, source: Path) -> None:
    """`source` is the published archive, or a folder with the published files, or one with train.npz and test.npz."""
    if not source.exists():
        raise ArenaError(f"{source} is missing")
    if name in CHECKSUMS and (source / "train.npz").exists():
        _keep(name, lambda scratch: [_from_npz(source / f"{split}.npz") for split in SPLITS])
        return

    def read(scratch: Path) -> list[Labelled]:
        _lay_out(name, source, scratch)
        return [_load(name, scratch, split, download=False) for split in SPLITS]

    _keep(name, read)


def checksum(pixels: Pixels, labels: NDArray[Any]) -> str:
    return hashlib.sha256(pixels.tobytes() + labels.astype(np.uint8).tobytes()).hexdigest()


def _keep(name: str, read: Callable[[Path], list[Labelled]]) -> None:
    if name not in CLASS_NAMES:
        raise ArenaError(f"unknown dataset {name!r}; choose from {', '.join(CLASS_NAMES)}")
    data_folder().mkdir(parents=True, exist_ok=True)
    with scratch_folder(data_folder()) as scratch, redirect_stdout(sys.stderr):
        try:
            splits = read(scratch)
        except (RuntimeError, OSError, EOFError, AssertionError, HTTPException, tarfile.TarError, zlib.error) as error:
            raise ArenaError(f"could not get a whole copy of {name}, so nothing was kept: {error}") from error
    if name in CHECKSUMS and tuple(checksum(*split) for split in splits) != CHECKSUMS[name]:
        raise ArenaError(f"these images and labels fail the checksum of {name}, so nothing was kept")
    for split, (pixels, labels) in zip(SPLITS, splits, strict=True):
        save_arrays(kept_at(name, split), images=pixels, labels=labels)


def _load(name: str, root: Path, split: Split, *, download: bool) -> Labelled:
    from torchvision import datasets

    if name == "svhn":
        loaded = datasets.SVHN(root, split, download=download)
        return np.ascontiguousarray(loaded.data.transpose(0, 2, 3, 1)), loaded.labels
    loaded = getattr(datasets, LOADERS[name])(root, train=split == "train", download=download)
    pixels = np.ascontiguousarray(loaded.data)
    return pixels.reshape(*pixels.shape[:3], -1), np.asarray(loaded.targets)


def _from_npz(path: Path) -> Labelled:
    dataset = load_dataset(Settings(dataset=str(path)), Path.cwd())
    return dataset.pixels(range(len(dataset.listing.ids))), np.array(dataset.listing.labels)


def _lay_out(name: str, source: Path, root: Path) -> None:
    """Put the published files where torchvision looks for them. It checks those that it unpickles."""
    from torchvision import datasets

    loader = getattr(datasets, LOADERS[name])
    if name == "cifar10":
        archive = source if source.is_file() else next(source.rglob(loader.filename), None)
        if archive:
            if not datasets.utils.check_integrity(archive, loader.tgz_md5):
                raise ArenaError(f"{archive} fails the checksum of {loader.filename}, so nothing was kept")
            datasets.utils.extract_archive(archive, root)
            return
        batches = [file for file, _ in loader.train_list + loader.test_list]
        folder, files = root / loader.base_folder, [*batches, loader.meta["filename"]]
    elif name == "svhn":
        folder, files = root, [loader.split_list[split][1] for split in SPLITS]
    else:
        folder, files = root / loader.__name__ / "raw", [file.removesuffix(".gz") for file, _ in loader.resources]
    source = source / loader.__name__ if (source / loader.__name__).is_dir() else source  # one root holds both MNISTs
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        found = next((path for end in ("", ".gz") for path in source.rglob(file + end) if path.is_file()), None)
        if found is None:
            raise ArenaError(f"{source} is not a folder with {file}")
        with (
            gzip.open(found) if found.suffix == ".gz" else found.open("rb") as given,
            (folder / file).open("wb") as copy,
        ):
            shutil.copyfileobj(given, copy)
