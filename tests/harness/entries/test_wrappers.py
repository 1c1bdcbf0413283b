"""Shell scripts whose Python may be started for them, and others that look alike."""

import pytest

from advarena.harness.arena.settings import Limits
from advarena.harness.entries.wrappers import MOST_BYTES, only_starts_python
from advarena.harness.jobs.staging import environment

USUAL = """#!/bin/bash
# Called as: run.sh IN OUT EPS
set -euo pipefail

INPUT_DIR=$1
MAX_EPSILON="${3}"  # in levels

python attack.py \\
  --input_dir="${INPUT_DIR}" \\
  --max_epsilon=$MAX_EPSILON

# done
"""


@pytest.mark.parametrize(
    "script",
    [
        USUAL,
        "\ufeff" + USUAL.replace("\n", "\r\n"),
        'exec python3 -u main.py "$@"',
        '#!/usr/bin/env sh\ncd "$(dirname "$0")"\necho \'a; b\'\nmkdir -p $2\npython "./src/a b.py" $1',
        '#!/bin/sh -e\nHERE=$(dirname $0)\npython "$HERE/main.py"',
    ],
)
def test_a_script_that_ends_in_python_is_a_wrapper(script):
    assert only_starts_python(script.encode())


@pytest.mark.parametrize(
    "script",
    [
        *(f"python a.py{after}" for after in ("\necho done", "; ls", " > log", " | tee log", " &", " || true", " <$1")),
        *(f"{before}python a.py" for before in ("A=1 ", "export A=1\n", "set -a\n", "trap ls EXIT\n", ". env.sh\n")),
        *(f"{before}python a.py" for before in ("timeout 5 ", "ulimit -s 9\n", "python b.py\n", "echo \\\n", "# ")),
        *(f"python a.py {word}" for word in ("$(python b.py)", '"`python b.py`"', "<(ls)", "${A:=$(ls)}", "'")),
        *("python -m a", "python -O a.py", "python -ca.py", "python2 a.py", "python a.pyc", "python", ""),
        "#!/usr/bin/perl\npython a.py",
        "#!/bin/bash -l\npython a.py",
        "# a comment goes on to no next line \\\nexport A=1\npython a.py",
        "python a.py\n" + "\n" * MOST_BYTES,
    ],
    ids=lambda script: script[:40],
)
def test_anything_that_could_tell_the_difference_is_not(script):
    assert not only_starts_python(script.encode())


def test_nor_is_a_script_that_assigns_to_a_variable_of_the_job():
    assert not any(only_starts_python(f"{name}=1\npython a.py".encode()) for name in environment(Limits(), None))
