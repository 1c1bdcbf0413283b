"""Which libraries may be imported for an entry before it starts, without changing what it does."""

import re
from pathlib import PurePosixPath

from ..store import Blobs
from .entry import Entry

MOST_SOURCE_BYTES = 2**22
BASE = ("numpy", "numpy.random", "PIL.Image", "PIL.PngImagePlugin", "torch")
WANTS_TORCH = re.compile(rb"\b(torch|torchvision|timm)\b|advarena(\.| +import .*)(attacks|defenses|models)")
# With these, a script can change how a library loads, or which one does. Other frameworks mind who came first.
STEERS_IMPORTS = re.compile(
    rb"environ|putenv|unsetenv|\b(sys|site)\.(path|modules|meta_path|addsitedir)|from +sys +import .*(path|modules|\*)"
    rb"|import +sys +as|CDLL|LoadLibrary|setrlimit|/proc/self/exe|tensorflow|keras|slim|jax"
)


def preloadable(entry: Entry, blobs: Blobs) -> tuple[str, ...]:
    """Nothing, and so a cold start, wherever there is doubt."""
    scripts = [digest for name, digest in entry.contents.files.items() if name.endswith(".py")]
    if entry.image or entry.packages or not entry.entry_point.endswith(".py"):
        return ()
    if sum(blobs.path(digest).stat().st_size for digest in scripts) > MOST_SOURCE_BYTES:
        return ()
    source = b"\n".join(map(blobs.read, scripts))
    if STEERS_IMPORTS.search(source) or not WANTS_TORCH.search(source):
        return ()
    if entry.weights or re.search(rb"\btimm\b", source):
        return (*BASE, "timm")
    return (*BASE, "torchvision") if b"torchvision" in source else BASE


def own_modules(entry: Entry) -> frozenset[str]:
    """The names that an import would find beside the entry point, ahead of any library's."""
    home, contents = PurePosixPath(entry.entry_point).parent, entry.contents
    paths = map(PurePosixPath, (*contents.files, *contents.links))
    return frozenset(path.relative_to(home).parts[0].partition(".")[0] for path in paths if home in path.parents)
