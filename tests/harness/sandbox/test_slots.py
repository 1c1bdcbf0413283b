import pytest

from advarena.harness.arena.settings import Limits
from advarena.harness.common.errors import ArenaError
from advarena.harness.sandbox import Slot
from advarena.harness.sandbox.slots import divide

G = 2**30
HYPERTHREADED = [[0, 4], [1, 5], [2, 6], [3, 7]]


@pytest.mark.parametrize(
    ("cpus", "jobs", "memory", "expected"),
    [
        (1, None, 99, [Slot((0,)), Slot((1,)), Slot((2,)), Slot((3,))]),
        (2, None, 99, [Slot((0, 1)), Slot((2, 3))]),
        (1, 1, 99, [Slot((0,))]),
        (3, 50, 99, [Slot((0, 1, 2)), Slot((3, 4, 5))]),
        (1, 4, 17, [Slot((0,)), Slot((1,))]),
        (1, None, 4, [Slot((0,))]),
    ],
)
def test_jobs_share_neither_cores_nor_memory(cpus, jobs, memory, expected):
    assert divide(Limits(cpus=cpus, memory=8 * G), jobs, HYPERTHREADED, memory * G) == expected


def test_more_cpus_than_the_machine_has_is_an_error():
    with pytest.raises(ArenaError, match="cpus is 9"):
        divide(Limits(cpus=9), None, HYPERTHREADED, 99 * G)
