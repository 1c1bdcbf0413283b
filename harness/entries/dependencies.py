"""Which installed packages could change what an entry does. Its results outlive a change to any other."""

from ..runtime import mentions
from ..runtime.installed import LIBRARY, Installed
from ..store import Blobs, Store
from .code import read_code
from .contents import Contents

MOST_FILE_BYTES, MOST_BYTES = 2**22, 2**24  # of text that is searched
NO_CODE = (".md", ".rst", ".html", ".csv")
CODE = (".py", ".sh", ".pyc", ".pyz", ".so", ".whl", ".egg", ".zip")
# Most others that can compute on a card need one of these.
GPU_PACKAGES = {"torch", "tensorflow", "keras", "jax", "numba", "triton", "pycuda", "pyopencl", "xgboost", "lightgbm"}
GPU_WORDS = ("cuda", "cupy", "nvidia", "nvcc", "gpu")


def may_use_gpu(contents: Contents, entry_point: str, blobs: Blobs, installed: Installed) -> bool:
    """Yes wherever there is doubt: a needless card costs us time, and a missing one would cost the entry its score."""
    words, hides_some = _mentions(contents, entry_point, blobs)
    code, packages = read_code(contents, blobs), installed.behind(words - {LIBRARY})
    if hides_some or not code.is_whole or code.uses_torch or packages & GPU_PACKAGES:
        return True
    # Our library needs torch, but the kit alone doesn't load it.
    uses_library = LIBRARY in words and (words & {"attacks", "defenses", "models", "slim"} or not code.imports)
    names = words | packages | code.names
    return bool(uses_library) or any(part in name.lower() for name in names for part in GPU_WORDS)


def packages_used(contents: Contents, digest: str, entry_point: str, store: Store, installed: Installed) -> set[str]:
    if (known := store.recall(f"uses:{digest}", installed.digest)) is not None:
        return set(known)
    words, hides_some = _mentions(contents, entry_point, store.blobs)
    names = installed.behind(words)
    if hides_some:  # then all that it could find when it first played, so that a new package still costs nothing
        if (found := store.recall(f"found:{digest}", "")) is None:
            store.remember(f"found:{digest}", "", found := sorted(installed.versions))
        names.update(found)
    store.remember(f"uses:{digest}", installed.digest, sorted(names))
    return names


def _mentions(contents: Contents, entry_point: str, blobs: Blobs) -> tuple[set[str], bool]:
    """The words that could name a package, and whether it may load some that we can't see named."""
    words: set[str] = set()
    hides_some, left = False, MOST_BYTES
    for name in sorted(contents.files, key=lambda name: (name != entry_point, not name.endswith((".py", ".sh")), name)):
        if name.lower().endswith(NO_CODE) and name != entry_point:
            continue
        digest = contents.files[name]
        size = blobs.path(digest).stat().st_size
        content = blobs.read(digest) if size <= min(MOST_FILE_BYTES, left) else None
        if content is None or b"\0" in content:
            hides_some |= name == entry_point or name.lower().endswith(CODE)
            continue
        left -= size
        text = content.decode(errors="replace").replace("\r\n", "\n")
        words |= (
            mentions.imported(text) | mentions.quoted(text) if name.lower().endswith(".py") else mentions.words(text)
        )
        hides_some |= bool(mentions.INDIRECT.search(text))
    return words, hides_some
