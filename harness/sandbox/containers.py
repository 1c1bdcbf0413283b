"""The Docker and Podman back end. The engine builds the sandbox; we watch it from outside, as we do bubblewrap's."""

import errno
import json
import os
import resource
import tempfile
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import docker
from docker.types import DeviceRequest, LogConfig, Mount, Ulimit

from ..common.errors import HarnessError
from . import cgroups, kernel, seccomp
from .engine import connect, engine_errors, is_podman
from .filesystem import scratch_folders
from .gpus import SHARED_DEVICES
from .job import Job, Outcome
from .supervision import (
    CODE_SOURCE,
    PREPARE,
    Launched,
    closing_descriptor,
    held_limits,
    is_startable,
    job_user,
    supervise,
    wait_readable,
)

PIPES = "/.pipes"
LABEL = "advarena.pipes"
# The first process, which the job can't signal, lives for as long as we hold the gate open. So the container ends and
# removes itself however the harness dies. Opening a pipe both ways first keeps that from blocking if we are gone.
# Each child's end wakes it, to reap orphans and to report a job that has killed the shell that would.
GATE = f"""
exec 1<>{PIPES}/log 2>&1 4<>{PIPES}/gate 3<{PIPES}/gate 4<>{PIPES}/status
{PREPARE}
read -r go <&3 || exit
(echo 1000 >/proc/self/oom_score_adj; exec 5>&2 2>/dev/null; ("$@" </dev/null 2>&5 3<&- 4>&- 5>&-); echo $? >&4) &
job=$!
trap '' INT
trap woken=yes CHLD
while woken=; read -r end <&3; test "$woken"; do jobs >/dev/null; kill -0 $job 2>/dev/null || echo 137 >&4; done
"""
MOST_OF_ANY = 2**15  # files or threads; Podman lowers its own limits to no less
SEARCH_PATHS = ("PATH", "PYTHONPATH")
USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PROXIES = [case(f"{name}_proxy") for name in ("http", "https", "ftp", "all", "no") for case in (str.lower, str.upper)]


class Containers:
    def __init__(self, scratch: Path) -> None:
        self.scratch, self.client = scratch, connect()
        with engine_errors("the container engine does not work"):
            self.is_podman = is_podman(self.client)
            self.is_rootless = any("rootless" in option for option in self.client.info().get("SecurityOptions") or ())
            for container in self.client.api.containers(all=True, filters={"label": LABEL}):
                if _is_abandoned(Path(container["Labels"][LABEL])):
                    self._remove(container["Id"])

    def run(self, job: Job, cancel: Event) -> Outcome:
        with ExitStack() as stack:
            with engine_errors("the sandbox did not start"):
                launched = self._launch(stack, job)
            return supervise(launched, job, cancel)

    def close(self) -> None:
        self.client.close()

    def _launch(self, stack: ExitStack, job: Job) -> Launched:
        pipes = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self.scratch)))
        pipes.chmod(0o755)
        gate, log, status = (_named_pipe(stack, pipes / name) for name in ("gate", "log", "status"))
        scratch = [*scratch_folders(job), "/var/tmp"]
        container = self.client.containers.create(job.image, **self._options(job, pipes, scratch))
        stack.callback(self._remove, container.id)
        container.start()
        init = self.client.api.inspect_container(container.id)["State"]["Pid"]
        if not Path(f"/proc/{init}/root{CODE_SOURCE}").is_dir():
            said = os.read(log, 4096).decode(errors="replace").strip() if wait_readable([log], 0) else ""
            if said and said not in ("ready", "missing"):
                raise HarnessError(f"the sandbox did not start: {said}")
            raise HarnessError(
                "the container is gone or out of reach; it needs `sh`, and an engine on this very system"
            )
        gone = closing_descriptor(stack, kernel.open_process(init))
        startable = is_startable(log, gone)
        (pipes / "gate").chmod(0o444)  # or the job could hold it open
        for name in ("log", "status"):
            (pipes / name).chmod(0o222)  # or it could take what is meant for us
        os.sched_setaffinity(init, job.slot.cores)

        # Podman drops these requests without a word where it can't meet them.
        cgroup = cgroups.cgroup_of(init)
        if not cgroup.enforces(job.limits):
            raise HarnessError("the engine ignores limits on memory or processes; without root it needs cgroup v2")
        if job.slot.gpu and not any(Path(f"/proc/{init}/root/dev", name).exists() for name in SHARED_DEVICES):
            raise HarnessError("the engine gave no GPU; it needs NVIDIA's container toolkit, and Podman 5.4 or newer")

        def exit_code() -> int | None:
            said = os.read(status, 16).split() if wait_readable([status], 0) else None
            return None if said is None else int(said[0]) % 256 if said and said[0].isdigit() else 1

        limits = held_limits(job, by_cgroup=True, sized=True) | {"image": str(job.image)}
        go = partial(os.write, gate, b"\n")
        # The first process belongs to the job's own user.
        return Launched(init, startable, log, [status, gone], go, exit_code, scratch, cgroup, limits, is_fragile=True)

    def _options(self, job: Job, pipes: Path, scratch: list[str]) -> dict[str, Any]:
        limits, image = job.limits, self.client.api.inspect_image(job.image)["Config"] or {}
        own = dict(variable.partition("=")[::2] for variable in image.get("Env") or ())
        own.setdefault("PATH", USUAL_PATH)
        searched = {n: ":".join(filter(None, (own.get(n), job.environment.get(n)))) for n in SEARCH_PATHS}
        # The root file system is read-only, so entries that run pip as they start get the user's folder.
        environment = job.environment | searched | dict.fromkeys(PROXIES, "") | {"PIP_USER": "1"}
        mounts = job.mounts | {CODE_SOURCE: job.code, PIPES: pipes}
        if missing := [path for path in mounts.values() if not path.exists()]:  # Podman would make them
            raise HarnessError(f"the sandbox did not start: {missing[0]} is missing")
        # An image's own volumes would be writable without limit.
        sizes = dict.fromkeys({*(image.get("Volumes") or ()), "/run"} - {*mounts}, "ro,size=4k")
        # Without root, /proc shows us only a container of our own user and group. A rootless engine calls those 0.
        user, group = (0, 0) if self.is_rootless else (job_user(job), os.getegid() if os.geteuid() else job_user(job))
        # Where the image has such a folder, runc gives ours its mode, and Podman its files.
        owned = "U,notmpcopyup" if self.is_podman else f"uid={user},gid={group}"
        sizes |= dict.fromkeys(scratch, f"rw,exec,nosuid,nodev,mode=1777,size={limits.disk},{owned}")

        profile = json.dumps(seccomp.profile())
        if self.is_podman:  # it takes a file, where Docker takes the text
            (pipes / "seccomp.json").write_text(profile)
            profile = str(pipes / "seccomp.json")
        gpus = []
        if job.slot.gpu is None:
            environment["NVIDIA_VISIBLE_DEVICES"] = "void"
        elif self.is_podman:
            gpus = [DeviceRequest(driver="cdi", device_ids=[f"nvidia.com/gpu={job.slot.gpu.uuid}"])]
        else:
            gpus = [DeviceRequest(device_ids=[job.slot.gpu.uuid], capabilities=[["gpu"]])]
        ceilings = {"nofile": resource.RLIMIT_NOFILE, "nproc": resource.RLIMIT_NPROC}  # the defaults may exceed ours
        ulimits = {name: min(resource.getrlimit(kind)[1] % 2**63, MOST_OF_ANY) for name, kind in ceilings.items()}
        ulimits["core"] = 0
        return {
            "entrypoint": ["/bin/sh", "-c", GATE, "sandbox"],
            "command": job.command,
            "environment": environment,
            "use_config_proxy": False,
            "user": f"{user}:{group}",
            "working_dir": "/",
            "hostname": "localhost",
            "labels": {LABEL: str(pipes)},
            "auto_remove": True,
            "network_mode": "none",
            "ipc_mode": "private",
            "read_only": True,
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges", f"seccomp={profile}", "label=disable"],
            "mounts": [Mount(inside, str(outside), "bind", read_only=True) for inside, outside in mounts.items()],
            "tmpfs": sizes,
            "shm_size": limits.memory,
            "mem_limit": limits.memory,
            "memswap_limit": limits.memory,
            "pids_limit": limits.processes,
            "ulimits": [Ulimit(name=name, soft=most, hard=most) for name, most in ulimits.items()],
            "device_requests": gpus,
            "healthcheck": {"test": ["NONE"]} if image.get("Healthcheck") else None,
            "log_config": LogConfig(type="none"),
        }

    def _remove(self, container: str) -> None:
        with suppress(docker.errors.DockerException, OSError):  # it is removing itself, or a later run will
            self.client.api.remove_container(container, v=True, force=True)


def _named_pipe(stack: ExitStack, path: Path) -> int:
    os.mkfifo(path)
    path.chmod(0o666)
    return closing_descriptor(stack, os.open(path, os.O_RDWR))


def _is_abandoned(pipes: Path) -> bool:
    """A run that was killed between making a container and starting it leaves one that nobody listens to."""
    try:
        os.close(os.open(pipes / "status", os.O_WRONLY | os.O_NONBLOCK))
    except OSError as error:
        return error.errno in (errno.ENOENT, errno.ENXIO)
    return False
