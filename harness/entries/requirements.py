"""An entry's requirements.txt, installed from wheels and the organiser's index alone, so none of its code runs."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from ..errors import HarnessError, InvalidEntry
from ..hashing import digest
from ..sandbox.host import installed_packages
from ..store import Blobs, Store
from .contents import Budget, Contents

FILE = "requirements.txt"
MAX_LINES = MAX_LINE = 1000
INSTALL_SECONDS = 1800
FILE_LIKE = re.compile(r"\.(whl|zip|tar|gz|tgz|bz2|tbz|xz|txz|tlz|lz|lzma)$", re.IGNORECASE)
INDEX_FAULT = re.compile(r"Could not fetch URL \S+ (?!404)|Retrying \(|HTTP error|due to an OSError|TimeoutError: ")
# --only-binary doesn't cover a wheel that depends on a source archive by its address. Building needs a process.
PIP_THAT_BUILDS_NOTHING = """
import ctypes, runpy, sys
ctypes.CDLL(None).prctl(1, 9)  # be killed when the harness is
def refuse(event, arguments):
    if event in ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"):
        raise PermissionError("a package would have to be built")
sys.addaudithook(refuse)
runpy.run_module("pip", run_name="__main__")
"""


def install_requirements(contents: Contents, store: Store, index: str | None) -> dict[str, str]:
    """The files, by path and digest, of the packages that it needs and the arena's Python lacks."""
    wanted = read_requirements(contents, store.blobs)
    if not wanted:
        return {}
    subject, state = f"requirements:{digest(wanted)}", digest(sys.version, installed_packages(), index)
    files: dict[str, str] | None = store.recall(subject, state)
    if files is not None and store.holds(files.values()):
        return files

    with tempfile.TemporaryDirectory(dir=store.blobs.scratch) as scratch:
        folder = Path(scratch)
        _pip(folder, index, "--dry-run", "--report", "report.json", *wanted)
        chosen = json.loads((folder / "report.json").read_bytes())["install"]
        if direct := [item["metadata"]["name"] for item in chosen if item["is_direct"]]:
            raise InvalidEntry(f"{FILE}: {direct[0]} would come from outside the organiser's index")
        if pins := ["{name}=={version}".format_map(item["metadata"]) for item in chosen]:
            _pip(folder, index, "--no-deps", "--target", "packages", *pins)
        files, budget = {}, Budget()
        for path in sorted(filter(Path.is_file, (folder / "packages").rglob("*"))):
            name = str(path.relative_to(folder / "packages"))
            budget.admit(name, path.stat().st_size)
            with path.open("rb") as file:
                files[name] = store.blobs.put_stream(file)
    store.remember(subject, state, files)
    return files


def read_requirements(contents: Contents, blobs: Blobs) -> list[str]:
    content = contents.read_small_file(FILE, blobs) or b""
    try:
        text = content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise InvalidEntry(f"{FILE}: save it as UTF-8") from error
    lines = (re.sub(r"(^|\s)#.*|\s--hash[= ]\S+", "", line).strip() for line in text.replace("\\\n", " ").splitlines())
    wanted = sorted({_requirement(line) for line in lines if line})
    if len(wanted) > MAX_LINES:
        raise InvalidEntry(f"{FILE} names more than {MAX_LINES} packages")
    return wanted


def _requirement(line: str) -> str:
    from packaging.requirements import InvalidRequirement, Requirement  # slow to import, and seldom needed

    try:
        requirement = Requirement(line)
        if len(line) <= MAX_LINE and not requirement.url and not FILE_LIKE.search(requirement.name):
            return str(requirement)
    except (InvalidRequirement, RecursionError):
        pass
    raise InvalidEntry(f"{FILE} may hold only names and versions, with no option, address or file: {line!r:.80}")


def _pip(folder: Path, index: str | None, *arguments: str) -> None:
    """Without an `index`, pip's own settings say where packages come from."""
    options = ["--only-binary", ":all:", "--no-input", "--disable-pip-version-check", "--no-user", "--log", "pip.log"]
    environment = os.environ | {"SOURCE_DATE_EPOCH": "1"}  # so that compiled files hold whatever their sources' dates
    environment["TMPDIR"] = str(folder)
    if index:
        options += ["--index-url", index] if "://" in index else ["--no-index", "--find-links", index]
        environment = {name: value for name, value in environment.items() if not name.startswith("PIP_")}
        environment["PIP_CONFIG_FILE"] = os.devnull
    command = [sys.executable, "-P", "-c", PIP_THAT_BUILDS_NOTHING, "install", *options, *arguments]
    try:
        done = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, timeout=INSTALL_SECONDS, check=False
        )
    except subprocess.TimeoutExpired as error:
        raise HarnessError(f"installing {FILE} took over {INSTALL_SECONDS} s") from error
    if done.returncode:
        log = (folder / "pip.log").read_text(errors="replace") if (folder / "pip.log").exists() else None
        cause = (re.findall("ERROR: (.*)", done.stderr) or done.stderr.strip().splitlines() or ["no message"])[0]
        is_ours = log is None or done.returncode < 0 or "No space left on device" in done.stderr
        if is_ours or (INDEX_FAULT.search(log or "") and "would have to be built" not in done.stderr):
            raise HarnessError(f"could not install {FILE}: {cause:.300}")
        raise InvalidEntry(f"{FILE} can't be met with wheels from the organiser's index: {cause:.300}")
