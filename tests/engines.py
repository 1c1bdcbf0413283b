"""A private container engine, and an image put together from this machine's own shell and Python."""

import io
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import docker
import numpy
import PIL
import pytest

IMAGE = "localhost/advarena-test:1"
PROGRAMS = (
    "sh bash cat chmod cp env grep head id ln ls mkdir mkfifo rm seq setsid sleep touch truncate unshare wc xargs"
)
# Compiled modules stay in, or each job would spend most of a short limit on compiling NumPy.
NOT_NEEDED = re.compile(r"/(test|tests|site-packages|dist-packages|idlelib|config-[^/]*|[^/]*\.opt-\d\.pyc)(/|$)")


@dataclass
class Service:
    address: str
    client: docker.DockerClient
    image: str

    @contextmanager
    def away(self):
        """Nobody can connect for a while."""
        socket = Path(self.address.removeprefix("unix://"))
        hidden = socket.rename(socket.with_name("hidden"))
        try:
            yield
        finally:
            hidden.rename(socket)

    def wait_until_empty(self):
        wait_for(lambda: not self.client.api.containers(all=True), "a container was left behind")


def wait_for(condition, complaint, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, complaint
        time.sleep(0.05)


@contextmanager
def engine_service():
    """Podman, or with TEST_ENGINE=docker a Docker daemon, which needs root. Neither touches the machine's own."""
    if os.geteuid() != 0 and not Path("/sys/fs/cgroup/cgroup.controllers").exists():
        pytest.skip("without root, Podman can only enforce limits under cgroup v2")
    folder = Path(tempfile.mkdtemp(prefix="engine-"))  # a socket's path must be short
    address = f"unix://{folder}/socket"
    if os.environ.get("TEST_ENGINE") == "docker":
        command = [
            "dockerd",
            "--data-root",
            folder / "root",
            "--exec-root",
            folder / "run",
            "--pidfile",
            folder / "pid",
        ]
        command += ["--iptables=false", "--ip-forward=false", "--bridge=none", "--host", address]
    else:
        assert shutil.which("podman"), "these tests need Podman, which `make test` installs"
        command = ["podman", "--root", folder / "root", "--runroot", folder / "run", "--tmpdir", folder / "tmp"]
        command += ["--runtime", "runc", "--events-backend", "file"]
        command += ["--cgroup-manager", "cgroupfs"] if os.geteuid() == 0 else []
        command += ["system", "service", "--time", "0", address]
    _write_root(folder / "root.tar")
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        stack.callback(stack.enter_context(subprocess.Popen(command, cwd=folder)).terminate)
        wait_for((folder / "socket").exists, "the engine did not start")
        client = docker.DockerClient(address, timeout=300)
        client.api.import_image(str(folder / "root.tar"), IMAGE, changes=["ENV FROM_IMAGE=yes"])
        stack.callback(client.images.remove, IMAGE, force=True)
        yield Service(address, client, client.images.get(IMAGE).id)


def _write_root(path):
    python, library = Path(sys.executable).resolve(), Path(sysconfig.get_path("stdlib"))
    programs = {f"/usr/bin/{name}": shutil.which(name) for name in PROGRAMS.split()}
    packages = [Path(module.__file__).parent for module in (numpy, PIL)]
    packages += [folder for name in ("numpy.libs", "pillow.libs") if (folder := packages[0].with_name(name)).exists()]
    linked = [python, *programs.values(), *library.glob("lib-dynload/*.so"), *packages[0].glob("_core/*.so")]
    listing = subprocess.run(["ldd", *linked], capture_output=True, text=True, check=False).stdout
    shared = {name for name in re.findall(r"(/\S+) \(0x", listing) if ".libs/" not in name}

    def inside(name):  # out of a home folder, which the job's user could not enter
        return re.sub(f"^{re.escape(sys.base_prefix)}", "/usr", os.path.normpath(name))

    with tarfile.open(path, "w", dereference=True) as archive:
        files = programs | {inside(name): name for name in shared} | {"/usr/bin/python3": python, "/bin/sh": "/bin/sh"}
        files |= {inside(library): library} | {f"{inside(library)}/{folder.name}": folder for folder in packages}
        for name, source in files.items():
            archive.add(source, name, filter=lambda member: None if NOT_NEEDED.search(member.name) else member)
        marker = tarfile.TarInfo("only-in-the-image")
        archive.addfile(marker, io.BytesIO())
        (code := tarfile.TarInfo("code").replace(mode=0o755)).type = tarfile.DIRTYPE  # as WORKDIR /code leaves it
        archive.addfile(code)
        archive.addfile(tarfile.TarInfo("code/left"), io.BytesIO())
