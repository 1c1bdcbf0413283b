"""The parts of this machine that a job may see."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path

# Of an installation prefix, only programs and libraries. Its src, for one, is where people keep their projects.
PREFIX_FOLDERS = ("bin", "sbin", "lib", "lib32", "lib64", "libexec", "include", "pyvenv.cfg")
SYSTEM = ("/usr/share", "/etc/alternatives", "/etc/ld.so.cache", "/sys/devices/system/cpu")
KNOWN_LABELS = ("/usr/share/datasets",)
SITE_FOLDERS = ("site-packages", "dist-packages")


def _prefixes() -> list[Path]:
    python = [Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve().parent.parent]
    return list(dict.fromkeys([Path("/"), Path("/usr"), Path("/usr/local"), *python, *(p.resolve() for p in python)]))


def site_folders() -> list[Path]:
    return [Path(path) for path in sys.path if Path(path).name in SITE_FOLDERS and Path(path).is_dir()]


def extra_site_folders() -> list[Path]:
    """Those that a job's Python would not find by itself, such as the one that `pip install --user` fills."""
    own = [prefix / "lib" for prefix in _prefixes()]
    return [folder for folder in site_folders() if not any(map(folder.is_relative_to, own))]


def visible_paths() -> list[Path]:
    """The allow-list, without paths that another one already covers."""
    wanted = [prefix / name for prefix in _prefixes() for name in PREFIX_FOLDERS]
    wanted += [*map(Path, SYSTEM), *extra_site_folders(), *Path("/usr/local").glob("cuda*")]
    paths = {path for path in wanted if path.exists()}
    return sorted(path for path in paths if paths.isdisjoint(path.parents))


def python_links(visible: list[Path]) -> list[Path]:
    """The links on the way to Python that lie outside those paths. Their folders may hold anything, and stay hidden."""
    steps = [Path(sys.executable)]
    while steps[-1].is_symlink():
        steps.append(steps[-1].parent / steps[-1].readlink())
    plain = {Path(os.path.normpath(step)) for step in steps}
    return sorted(step for step in plain if not any(map(step.is_relative_to, visible)))


def masked_paths(visible: Iterable[Path], secrets: Iterable[Path]) -> list[Path]:
    """Every place inside the visible paths where a secret would show, under whichever name it is mounted."""
    # Any installed copy of this package holds the built-in labels and the baselines.
    packages = [folder / "advarena" for folder in site_folders()]
    packages += [copy for prefix in _prefixes() for copy in prefix.glob("lib*/python*/*-packages/advarena")]
    real = {path.resolve() for path in (*secrets, *packages, *map(Path, KNOWN_LABELS)) if path.exists()}
    masks = {
        mount / secret.relative_to(source)
        for mount, source in ((mount, mount.resolve()) for mount in visible)
        for secret in real
        if secret.is_relative_to(source)
    }
    return sorted(mask for mask in masks if masks.isdisjoint(mask.parents))
