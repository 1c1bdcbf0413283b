import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.skipif(os.geteuid() != 0, reason="the whole suite is already running as an ordinary user")
def test_the_sandbox_and_a_round_work_without_root():
    # Python and the checkout may lie below root's home, so a private mount table shows them through closed folders.
    needed = sorted({Path(sys.base_prefix), Path(sys.prefix), ROOT})
    closed = {folder for path in needed for folder in path.parents if not folder.stat().st_mode & 0o001}
    view = ["bwrap", "--dev-bind", "/", "/", "--perms", "1777", "--tmpfs", "/tmp", "--cap-add", "ALL"]
    for folder in sorted(closed):
        view += ["--tmpfs", folder]
    for path in needed:
        view += [*(part for parent in path.parents[-2::-1] for part in ("--dir", parent)), "--ro-bind", path, path]
    user = ["setpriv", "--reuid=64999", "--regid=64999", "--clear-groups", "--inh-caps=-all"]
    tests = ["tests/harness/sandbox/test_conformance.py", "tests/harness/rounds/test_secrecy.py"]
    pytest_ = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-k",
        "not without-cgroups and not podman",
        *tests,
    ]
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": "/tmp",
        "USER": "ordinary",
        "HYPOTHESIS_STORAGE_DIRECTORY": "/tmp/h",
    }
    done = subprocess.run(
        [*view, *user, *pytest_], cwd=ROOT, env=environment, capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stdout + done.stderr
