"""The 2017 protocol: what a job is given, and how it is called."""

import json
from pathlib import Path

from ..common.files import place
from ..entries import layout
from ..sandbox import Job, Slot
from ..store import Blobs
from . import staging
from .inputs import file_names
from .task import Task

INPUT_FOLDER = "/input_images"
TRAINING_SET = "/training_set.npz"
RESULT_FILE = "result.csv"
BYTES_PER_ROW = 16 * 2**10  # leaves room for a probability of each class in further columns


def prepare_job(
    task: Task, inputs: Path, entry: layout.Layout, staged: Path, slot: Slot, folder: Path, blobs: Blobs
) -> Job:
    names = file_names(task)
    place(folder / "task.json", json.dumps(task.facts).encode())

    if not task.makes_images:
        output_folder, outputs, most = "/output_data", [RESULT_FILE], 2**20 + BYTES_PER_ROW * len(names)
        arguments = [INPUT_FOLDER, f"{output_folder}/{RESULT_FILE}"]
    else:
        output_folder, outputs, most = "/output_images", names, 4 * 2**20 + 8 * (inputs / names[0]).stat().st_size
        arguments = [INPUT_FOLDER, output_folder, str(task.assignment.epsilon)]
    return Job(
        command=[*entry.command, *arguments],
        code=entry.code,
        mounts={
            INPUT_FOLDER: inputs,
            "/task.json": folder / "task.json",
            layout.MOUNT: entry.shared,
            staging.MOUNT: staged,
            **({TRAINING_SET: blobs.path(task.training_set)} if task.training_set else {}),
        },
        environment=staging.environment(task.limits, slot.gpu, in_image=task.entry.image is not None),
        output_folder=output_folder,
        outputs=outputs,
        max_output_bytes=most,
        limits=task.limits,
        slot=slot,
        image=task.entry.image,
        preload=entry.preload,
        may_start_warm=entry.may_start_warm,
        own_modules=entry.own_modules,
    )
