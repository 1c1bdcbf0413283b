"""The 2017 protocol: what a job is given, and how it is called."""

import json
from pathlib import Path

from ..entries import layout
from ..files import place
from ..sandbox import Job, Slot
from ..store import Blobs
from ..store.packs import read_pack
from . import runtime, training_set
from .plan import Task

INPUT_FOLDER = "/input_images"
RESULT_FILE = "result.csv"
BYTES_PER_ROW = 16 * 2**10  # leaves room for a probability of each class in further columns


def file_names(task: Task) -> list[str]:
    return [f"{position:06d}.png" for position in range(len(task.images.sources))]


def read_inputs(task: Task, blobs: Blobs) -> list[bytes]:
    """The PNGs in the order of their file names."""
    wanted = set(task.images.sources)
    pngs = {source: png for pack in task.images.packs for source, png in read_pack(blobs, pack, wanted)}
    return [pngs[source] for source in task.images.sources]


def prepare_job(
    task: Task, pngs: list[bytes], entry: layout.Layout, staged: Path, slot: Slot, folder: Path, blobs: Blobs
) -> Job:
    inputs = folder / "inputs"
    inputs.mkdir()
    inputs.chmod(0o755)
    names = file_names(task)
    for name, png in zip(names, pngs, strict=True):  # in name order, so that inode numbers and ctimes add nothing
        place(inputs / name, png)
    if task.targets is not None:
        rows = (f"{name},{target}\n" for name, target in zip(names, task.targets, strict=True))
        place(inputs / "target_class.csv", "".join(rows).encode())
    place(folder / "task.json", json.dumps(task.facts).encode())

    if task.kind == "defense":
        output_folder, outputs, most = "/output_data", [RESULT_FILE], 2**20 + BYTES_PER_ROW * len(names)
        arguments = [INPUT_FOLDER, f"{output_folder}/{RESULT_FILE}"]
    else:
        output_folder, outputs, most = "/output_images", names, 4 * 2**20 + 8 * len(pngs[0])
        arguments = [INPUT_FOLDER, output_folder, str(task.epsilon)]
    return Job(
        command=[*entry.command, *arguments],
        code=entry.code,
        mounts={
            INPUT_FOLDER: inputs,
            "/task.json": folder / "task.json",
            layout.MOUNT: entry.shared,
            runtime.MOUNT: staged,
            **({training_set.MOUNT: blobs.path(task.training_set)} if task.training_set else {}),
        },
        environment=runtime.environment(task.limits, in_image=task.entry.image is not None),
        output_folder=output_folder,
        outputs=outputs,
        max_output_bytes=most,
        limits=task.limits,
        slot=slot,
        image=task.entry.image,
    )
