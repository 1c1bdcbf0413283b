"""From a job's outcome to its result: what it delivered counts, however it ended."""

import signal
from dataclasses import replace
from pathlib import Path
from time import thread_time

import numpy as np

from ..common.files import some_of
from ..common.images import BadImage
from ..common.sizes import format_size
from ..common.text import printable
from ..game import THREATS
from ..sandbox import Job, Outcome
from ..store import Blobs, Result, Verdict
from ..store.packs import write_pack
from .accepting import accept
from .answers import read_answers
from .inputs import file_names
from .protocol import RESULT_FILE
from .task import Task

LEAST_DECODING_SECONDS = 60
SIGNAL_EXIT_CODES = {128 + number.value: number.name for number in signal.Signals}


def judge(task: Task, job: Job, outcome: Outcome, inputs: Path, blobs: Blobs) -> Result:
    delivered = _images(task, outcome, inputs, blobs) if task.makes_images else _labels(task, outcome)
    verdict, reason = _ending(job, outcome) or (delivered.verdict, "")
    shortfall = "" if verdict == "invalid" else delivered.detail
    if shortfall and outcome.strays:
        shortfall += f"; it wrote {some_of(outcome.strays)}, which nobody asked for"
    return replace(
        delivered,
        verdict=verdict,
        detail=printable("; ".join(filter(None, (reason, shortfall)))),
        seconds=outcome.seconds,
        seconds_allowed=job.limits.seconds,
        limits=outcome.limits,
        log=blobs.put(outcome.log) if outcome.log else None,
    )


def _ending(job: Job, outcome: Outcome) -> tuple[Verdict, str] | None:
    limits = job.limits
    match outcome.ending:
        case "not_started":
            return "invalid", f"the entry point asks for {job.command[0]}, which the sandbox does not have"
        case "timeout":
            return "timeout", f"stopped at the limit of {limits.seconds:g} s"
        case "out_of_memory":
            return "out_of_memory", f"used more than {format_size(limits.memory)} of memory, files written included"
        case "out_of_disk":
            return "crashed", f"stopped at the disk limit of {format_size(limits.disk)}"
    if outcome.exit_code == 0:
        return None
    cause = f" ({SIGNAL_EXIT_CODES[outcome.exit_code]})" if outcome.exit_code in SIGNAL_EXIT_CODES else ""
    last_line = outcome.log.decode(errors="replace").strip().rpartition("\n")[2][-200:]
    cause += f", and {outcome.disturbance}" if outcome.disturbance else ""
    return "crashed", f"exit code {outcome.exit_code}{cause}" + (f', after "{last_line}"' if last_line else "")


def _images(task: Task, outcome: Outcome, inputs: Path, blobs: Blobs) -> Result:
    threat, epsilon = THREATS[task.norm], task.assignment.epsilon
    assert epsilon is not None
    accepted, problems = {}, []
    deadline = thread_time() + max(task.limits.seconds, LEAST_DECODING_SECONDS)  # a file can be made to decode slowly
    for name, source in zip(file_names(task), task.images.sources, strict=True):
        if name not in outcome.files:
            problems.append(f"{name}: {outcome.refused.get(name, 'not written')}")
            continue
        try:
            if thread_time() > deadline:
                raise BadImage("the files before it took longer to decode than the job may run")
            accepted[source] = accept(outcome.files[name], (inputs / name).read_bytes(), threat, epsilon)
        except BadImage as error:
            problems.append(f"{name}: {error}")
    return Result(
        verdict="bad_output" if problems else "ok",
        detail=f"{len(problems)} of {len(task.images.sources)} images missing ({problems[0]})" if problems else "",
        pack=write_pack(blobs, ((source, image.png) for source, image in accepted.items())) if accepted else None,
        clipped=sum(image.clipped for image in accepted.values()),
        resized=sum(image.resized for image in accepted.values()),
        sources=np.array(list(accepted), np.int64),
        distances=np.array([image.distance for image in accepted.values()], np.float32),
    )


def _labels(task: Task, outcome: Outcome) -> Result:
    names = file_names(task)
    finished = outcome.ending == "exited" and outcome.exit_code == 0
    answers = read_answers(outcome.files.get(RESULT_FILE, b""), names, finished=finished)
    detail = ""
    if missing := [position for position in range(len(names)) if position not in answers.labels]:
        if RESULT_FILE not in outcome.files:
            cause = outcome.refused.get(RESULT_FILE, "not written")
        elif row := answers.faults.get(missing[0]):
            cause = f'no plain whole number as the label in "{row}"'
        else:
            cause = answers.fault or f'no row such as "{names[missing[0]]},3"'
        detail = f"{len(missing)} of {len(names)} labels missing ({RESULT_FILE}: {cause})"
    return Result(
        verdict="bad_output" if missing else "ok",
        detail=detail,
        sources=np.array([task.images.sources[position] for position in answers.labels], np.int64),
        labels=np.array(list(answers.labels.values()), np.int64),
    )
