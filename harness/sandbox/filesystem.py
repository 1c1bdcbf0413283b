"""The file system of a job, as bubblewrap arguments."""

import sys
from collections.abc import Iterable
from pathlib import Path

from . import gpus, host
from .job import Job
from .supervision import CODE_SOURCE


def scratch_folders(job: Job) -> list[str]:
    """What counts towards the disk limit. They are in memory, so nothing outlives the job, whatever kills it."""
    return ["/code", "/tmp", job.output_folder]


def host_arguments(secrets: Iterable[Path]) -> list[str]:
    """The part that is the same for every job."""
    visible = host.visible_paths()
    links = host.python_links(visible)
    arguments = _parents([*visible, *links])
    for link in links:
        arguments += ["--symlink", str(Path(sys.executable).resolve()), str(link)]
    for path in visible:
        arguments += ["--ro-bind", str(path), str(path)]
    for mask in host.masked_paths(visible, secrets):
        cover = ["--tmpfs", str(mask), "--remount-ro"] if mask.is_dir() else ["--ro-bind", "/dev/null"]
        arguments += [*cover, str(mask)]
    return arguments


def job_arguments(job: Job, host_part: list[str], sized: bool) -> list[str]:
    arguments = ["--proc", "/proc", "--dev", "/dev"]
    sizes = dict.fromkeys(scratch_folders(job), job.limits.disk) | {"/dev/shm": job.limits.memory}
    for folder, size in sizes.items():
        arguments += [*(["--size", str(size)] if sized else []), "--perms", "1777", "--tmpfs", folder]
    arguments += [*host_part, "--dir", "/var", "--symlink", "/tmp", "/var/tmp"]  # after /tmp: Python may live there

    mounts = job.mounts | {CODE_SOURCE: job.code}
    arguments += _parents(map(Path, mounts))
    for inside, outside in mounts.items():
        arguments += ["--ro-bind", str(outside), inside]
    if gpu := job.slot.gpu:
        visible = host.visible_paths()
        libraries = [path for path in gpus.libraries_of(gpu) if not any(map(path.is_relative_to, visible))]
        arguments += ["--ro-bind", "/sys", "/sys", *_parents(libraries)]
        for path in libraries:
            arguments += ["--ro-bind", str(path), str(path)]
        for path in gpus.devices_of(gpu):
            arguments += ["--dev-bind", str(path), f"/dev/{path.name}"]
    return arguments


def _parents(paths: Iterable[Path]) -> list[str]:
    """Left to itself, bubblewrap makes the parents of a mount point too private for a dropped user."""
    parents = sorted({parent for path in paths for parent in path.parents[:-1]})
    return [argument for parent in parents for argument in ("--dir", str(parent))]
