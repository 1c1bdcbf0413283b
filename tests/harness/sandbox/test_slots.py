from pathlib import Path

import pytest

from advarena.harness.errors import ArenaError
from advarena.harness.sandbox import Job, Slot
from advarena.harness.sandbox.filesystem import job_arguments
from advarena.harness.sandbox.slots import divide
from advarena.harness.settings import Limits

G = 2**30
HYPERTHREADED = [[0, 4], [1, 5], [2, 6], [3, 7]]


@pytest.mark.parametrize(
    ("cpus", "jobs", "memory", "gpus", "expected"),
    [
        (1, None, 99, [], [Slot((0,)), Slot((1,)), Slot((2,)), Slot((3,))]),
        (2, None, 99, [], [Slot((0, 1)), Slot((2, 3))]),
        (1, 1, 99, [], [Slot((0,))]),
        (3, 50, 99, [], [Slot((0, 1, 2)), Slot((3, 4, 5))]),
        (1, 4, 17, [], [Slot((0,)), Slot((1,))]),
        (1, None, 4, [], [Slot((0,))]),
        (1, 4, 99, [0, 3], [Slot((0,), 0), Slot((1,), 3)]),
    ],
)
def test_jobs_share_neither_cores_nor_memory_nor_gpus(cpus, jobs, memory, gpus, expected):
    assert divide(Limits(cpus=cpus, memory=8 * G), jobs, HYPERTHREADED, memory * G, gpus) == expected


def test_more_cpus_than_the_machine_has_is_an_error():
    with pytest.raises(ArenaError, match="cpus is 9"):
        divide(Limits(cpus=9), None, HYPERTHREADED, 99 * G, [])


@pytest.mark.parametrize(
    ("gpu", "devices"), [(None, set()), (3, {"nvidia3", "nvidiactl", "nvidia-uvm", "nvidia-uvm-tools"})]
)
def test_a_job_is_given_its_own_gpu_only(gpu, devices):
    job = Job(["true"], Path("/code"), {}, {}, "/out", [], 0, Limits(), Slot((0,), gpu))
    assert {word.removeprefix("/dev/") for word in job_arguments(job, [], True) if "nvidia" in word} == devices
