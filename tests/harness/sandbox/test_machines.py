"""Other Pythons, other control groups, and the moments between two steps."""

import json
import os
import shutil
import site
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

from advarena.harness.common.errors import HarnessError
from advarena.harness.sandbox import cgroups, delegation, seccomp
from advarena.harness.sandbox.bubblewrap import Bubblewrap
from tests.arenas import processes_with
from tests.engines import wait_for

# What conda-forge's builds for Linux leave out.
AS_UNDER_CONDA = """
import fcntl, os, signal
for module in (fcntl, os, signal):
    for name in dir(module):
        if name.startswith(("F_SEAL", "F_ADD_SEALS", "F_GET_SEALS", "MFD_", "memfd_", "pidfd_", "P_PIDFD")):
            delattr(module, name)
"""
PLAY = """
import sys
from advarena.harness import api
from advarena.harness.entries import preloading
preloading.BASE = ("PIL.Image",)
api.run(sys.argv[1])
"""


def plays_warm_and_cold(arena, python, prelude="", then=""):
    arena.attack("cold", then=then)
    arena.defense("warm", then="def unused(): import torch")
    subprocess.run([python, "-c", prelude + PLAY, arena.root], check=True, timeout=120)
    assert arena.verdicts() == {"cold": "ok", "warm": "ok"} and "start warm" in arena.logs("warm")


def lend_our_packages(prefix):
    ours = "".join(f"import site; site.addsitedir({folder!r})\n" for folder in site.getsitepackages())
    (next(prefix.glob("lib/*/site-packages")) / "ours.pth").write_text(ours)


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba; the next test stands in for this one")
def test_a_round_under_conda_forges_python(arena, tmp_path):
    version, prefix = "python={}.{}".format(*sys.version_info), tmp_path / "conda"
    command = ["micromamba", "create", "--quiet", "--yes", "--prefix", prefix, "--channel", "conda-forge", version]
    if subprocess.run(command, check=False, timeout=300, umask=0o022).returncode:
        pytest.skip("conda-forge is out of reach")
    lend_our_packages(prefix)
    plays_warm_and_cold(arena, prefix / "bin" / "python")


def test_a_round_needs_no_call_that_condas_python_lacks(arena):
    plays_warm_and_cold(arena, sys.executable, AS_UNDER_CONDA)


def test_a_round_in_a_venv_of_a_linked_python_shows_nothing_beside_the_links(arena, tmp_path):
    """As uv lays it out: a link in the user's own bin, to a folder that is a link to the latest patch release."""
    real, local, venv = Path(sys.executable).resolve(), tmp_path / "local" / "bin", tmp_path / "venv"
    local.mkdir(parents=True)
    (local / "marker").touch()
    (tmp_path / "minor").symlink_to(real.parents[1])
    (local / "python3").symlink_to(f"../../minor/bin/{real.name}")
    subprocess.run([local / "python3", "-m", "venv", "--without-pip", venv], check=True, umask=0o022)
    lend_our_packages(venv)
    plays_warm_and_cold(arena, venv / "bin" / "python", then=f"assert not os.path.exists('{local}/marker')")


HELD_IN_SET_UP = """
import fcntl, os, sys, threading
from pathlib import Path
from advarena.harness.arena.settings import Limits
from advarena.harness.sandbox import Job, Slot, bubblewrap

# Bubblewrap writes its report after it has made its child and before it lets that go on. A full pipe holds it there.
_, full = os.pipe()
os.write(full, bytes(fcntl.fcntl(full, 1032)))
usual, folder = bubblewrap._in_memory, Path(sys.argv[1])
bubblewrap._in_memory = lambda stack, content: usual(stack, content) if content else full
job = Job([os.environ["MARKER"]], folder, {}, {}, "/out", [], 0, Limits(), Slot((min(os.sched_getaffinity(0)),)))
bubblewrap.Bubblewrap([], folder, use_cgroups=False).run(job, threading.Event())
"""


def test_a_kill_while_the_sandbox_is_being_made_leaves_no_process(tmp_path):
    marker = uuid.uuid4().hex
    with subprocess.Popen([sys.executable, "-c", HELD_IN_SET_UP, tmp_path], env=os.environ | {"MARKER": marker}) as run:
        try:
            wait_for(lambda: len(processes_with(marker)) == 2, "bubblewrap made no child")
        finally:
            run.kill()
    wait_for(lambda: not processes_with(marker), "a process stayed behind", 10)


def test_an_old_bubblewrap_is_named_as_the_cause(tmp_path, monkeypatch):
    (tmp_path / "bwrap").write_text("#!/bin/sh\necho --unshare-pid --ro-bind")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(HarnessError, match=r"0\.5 or newer"):
        Bubblewrap([], tmp_path)


def group(folder, **files):
    folder.mkdir()
    for name, text in files.items():
        (folder / name.replace("_", ".", 1)).write_text(text)
    return folder


@pytest.mark.parametrize("has_systemd", [False, True])
def test_a_group_that_systemd_manages_is_left_alone(tmp_path, monkeypatch, has_systemd):
    monkeypatch.setattr(delegation, "SYSTEMD", tmp_path if has_systemd else tmp_path / "absent")
    own = group(tmp_path / "session-1.scope", cgroup_controllers="cpu memory pids", cgroup_subtree_control="")
    assert delegation.delegated_group(own) == (None if has_systemd else own)
    assert (own / "cgroup.subtree_control").read_text() == ("" if has_systemd else "+memory +pids")
    assert bool(delegation.command_to_delegate()) == has_systemd
    monkeypatch.setattr(os, "listxattr", lambda path: ["user.delegate"] if path == own else [])
    assert delegation.delegated_group(own) == delegation.delegated_group(own / delegation.LEAF) == own


def test_under_crun_the_group_above_tells_whose_limit_was_reached(tmp_path):
    scope = group(tmp_path / "libpod.scope", memory_max="1024\n", memory_events="oom 1\noom_kill 1\n")
    inner = group(scope / "container", memory_max="1024\n", memory_events="oom 0\noom_kill 1\n")
    assert cgroups.Cgroup(inner, inner).ran_out_of_memory()
    (scope / "memory.events").write_text("oom 0\noom_kill 1\n")
    with pytest.raises(HarnessError, match="machine ran out"):
        cgroups.Cgroup(inner, inner).ran_out_of_memory()


def test_a_container_may_make_no_call_that_podmans_own_filter_refuses():
    if not (path := Path("/usr/share/containers/seccomp.json")).exists():
        pytest.skip("needs Podman's profile")

    def allowed(profile):
        assert profile["defaultAction"] == "SCMP_ACT_ERRNO"
        rules = [rule for rule in profile["syscalls"] if rule["action"] == "SCMP_ACT_ALLOW"]
        return {name for rule in rules if "caps" not in (rule.get("includes") or {}) for name in rule["names"]}

    assert {"read", "clone"} < allowed(seccomp.profile()) < allowed(json.loads(path.read_text()))
