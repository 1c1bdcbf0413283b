"""Which libraries may be imported for an entry before it starts, without changing what it does."""

from pathlib import PurePosixPath

from ..store import Blobs
from .code import read_code
from .entry import Entry
from .wrappers import MOST_BYTES, only_starts_python

BASE = ("numpy", "numpy.random", "PIL.Image", "PIL.PngImagePlugin", "torch")
# With these, a script can change how a library loads, or which one does.
STEERING = {"environ", "environb", "putenv", "unsetenv", "CDLL", "LoadLibrary", "setrlimit", "/proc/self/exe"}
STEERING |= {"sys.path", "sys.modules", "sys.meta_path", "sys.*", "sys as", "addsitedir"}
# These mind who came first.
OTHER_FRAMEWORKS = {"tensorflow", "keras", "tf_keras", "tf_slim", "jax", "advarena.submissions.slim"}


def preloadable(entry: Entry, blobs: Blobs) -> tuple[tuple[str, ...], bool]:
    """The slow libraries that it imports, and whether it surely can't mind their being there first."""
    code = read_code(entry.contents, blobs)
    if entry.image or not code.uses_torch:
        return (), False
    extra = {"timm"} if entry.weights or "timm" in code.imports else code.imports & {"torchvision"}
    is_plain = code.is_whole and not entry.packages and (_is_python(entry.entry_point) or _is_wrapper(entry, blobs))
    return (*BASE, *extra), is_plain and not code.names & STEERING and not code.imports & OTHER_FRAMEWORKS


def own_modules(entry: Entry) -> frozenset[str]:
    """The names that an import would find beside the script, ahead of any library's. A wrapper may start any script."""
    contents, start = entry.contents, entry.entry_point
    paths = list(map(PurePosixPath, (*contents.files, *contents.links)))
    scripts = [PurePosixPath(start)] if _is_python(start) else [path for path in paths if _is_python(path.name)]
    homes = {script.parent for script in scripts}
    below = (path.relative_to(home) for path in paths for home in path.parents if home in homes)
    return frozenset(path.parts[0].partition(".")[0] for path in below)


def _is_python(name: str) -> bool:
    return name.lower().endswith(".py")


def _is_wrapper(entry: Entry, blobs: Blobs) -> bool:
    with blobs.path(entry.contents.files[entry.entry_point]).open("rb") as script:
        return only_starts_python(script.read(MOST_BYTES + 1))
