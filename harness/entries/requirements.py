"""An entry's requirements.txt, installed from wheels and the organiser's index alone, so none of its code runs."""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ..common.errors import HarnessError, InvalidEntry
from ..common.hashing import digest
from ..runtime.installed import Installed
from ..store import Blobs, Store
from .contents import Budget, Contents

FILE = "requirements.txt"
MAX_LINES = MAX_LINE = 1000
INSTALL_SECONDS = 1800
FILE_LIKE = re.compile(r"\.(whl|zip|tar|gz|tgz|bz2|tbz|xz|txz|tlz|lz|lzma)$", re.IGNORECASE)
INDEX_FAULT = re.compile(
    r"(Could not fetch URL \S+ (?!404)|Retrying \(|HTTP error|due to an OSError|TimeoutError: |Location '.*' is ignored"
    r"|THESE PACKAGES DO NOT MATCH THE HASHES|Wheel '.*' located at .* is invalid|Download failed).*"
)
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


def install_requirements(
    contents: Contents, store: Store, index: str | None, installed: Installed
) -> tuple[dict[str, str], set[str]]:
    """The files, by path and digest, of the packages that the arena's Python lacks, and the names of all it needs."""
    wanted = read_requirements(contents, store.blobs)
    if not wanted:
        return {}, set()
    subject, state = f"requirements:{digest(wanted)}", digest(sys.version, index)
    known = store.recall(subject, state)
    # Asking pip again could bring newer versions, and so new jobs.
    if known and known["found"] == installed.versions_of(known["needs"]) and store.holds(known["files"].values()):
        return known["files"], set(known["needs"])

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
    needs = installed.needed_by(
        wanted, {item["metadata"]["name"]: item["metadata"].get("requires_dist", []) for item in chosen}
    )
    store.remember(subject, state, {"files": files, "needs": sorted(needs), "found": installed.versions_of(needs)})
    return files, needs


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
    except InvalidRequirement, RecursionError:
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
        raise HarnessError(f"could not install {FILE} in {INSTALL_SECONDS} s") from error
    if done.returncode:
        log = (folder / "pip.log").read_text(errors="replace") if (folder / "pip.log").exists() else None
        cause = (re.findall("ERROR: (.*)", done.stderr) or done.stderr.strip().splitlines() or ["no message"])[0]
        is_ours = log is None or done.returncode < 0 or "No space left on device" in done.stderr
        faults = [] if "would have to be built" in done.stderr else list(INDEX_FAULT.finditer(log or ""))
        if is_ours or faults:
            cause = re.sub(r"\w+://\S+", "...", faults[-1][0] if faults else cause)  # an address may hold a token
            raise HarnessError(f"could not install {FILE}: {cause:.300}")
        if index and "://" in index and not _is_there(index):
            raise HarnessError(f"could not install {FILE}: there is no index at the address in `package_index`")
        raise InvalidEntry(f"{FILE} can't be met with wheels from the organiser's index: {cause:.300}")


def _is_there(index: str) -> bool:
    """A mistyped address lacks every package, and to pip that looks like a mistyped package."""
    import requests  # slow to import, and seldom needed

    if index.startswith("file://"):
        return Path(unquote(urlsplit(index).path)).is_dir()
    return requests.head(f"{index.rstrip('/')}/", allow_redirects=True, timeout=60).status_code != 404
