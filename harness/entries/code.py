"""What an entry's Python files import and name. Comments and prose have no part in it."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache

from ..store import Blobs
from .contents import Contents

MOST_FILE_BYTES, MOST_BYTES = 2**19, 2**22
MOST_DEPTH = 4
WORTH_PARSING = re.compile(rb"torch|timm|advarena|cuda|gpu|CUDA|GPU")
IMPORTERS = ("import_module", "__import__")
TORCH_PARTS_OF_OURS = {"advarena.attacks", "advarena.defenses", "advarena.models"}
KIT_TENSORS = {"images", "targets", "model", "load_models"}


@dataclass
class Code:
    imports: set[str] = field(default_factory=set)  # dotted, and with each of their parents
    names: set[str] = field(default_factory=set)  # of variables and attributes, and the latter also as `sys.path`
    is_whole: bool = True  # whether every file could be read

    @property
    def uses_torch(self) -> bool:
        through_kit = "advarena.submissions.kit" in self.imports and self.names & KIT_TENSORS
        return bool(through_kit or self.imports & {"torch", "torchvision", "timm", *TORCH_PARTS_OF_OURS})


def read_code(contents: Contents, blobs: Blobs) -> Code:
    """Empty for an entry that can have nothing to do with torch or a card, since parsing is slow."""
    return _read(frozenset(one for name, one in contents.files.items() if name.lower().endswith(".py")), blobs)


@lru_cache(512)  # choosing a card, warming up and laying out all ask
def _read(digests: frozenset[str], blobs: Blobs) -> Code:
    sizes = {one: blobs.path(one).stat().st_size for one in digests}
    code, sources, left = Code(), [], MOST_BYTES
    for digest in sorted(sizes, key=lambda digest: (sizes[digest], digest)):
        if sizes[digest] > min(left, MOST_FILE_BYTES):
            code.is_whole = False
            break
        left -= sizes[digest]
        sources.append(blobs.read(digest))
    for source in sources if any(map(WORTH_PARSING.search, sources)) else ():
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse(source)
        except SyntaxError, ValueError, RecursionError, MemoryError:
            continue  # Python could not run it either
        for node in ast.walk(tree):
            _note(node, code)
    return code


def _note(node: ast.AST, code: Code) -> None:
    match node:
        case ast.Import(names):
            code.imports.update(_with_parents(alias.name for alias in names))
            code.names.update(f"{alias.name} as" for alias in names if alias.asname)
        case ast.ImportFrom(module, names, 0):
            code.imports.update(_with_parents(f"{module}.{alias.name}" for alias in names))
            code.names.update(name for alias in names for name in (alias.name, f"{module}.{alias.name}"))
        case ast.Call(ast.Name(call) | ast.Attribute(_, call), [ast.Constant(str(text)), *_]) if call in IMPORTERS:
            code.imports.update(_with_parents([text]))
        case ast.Attribute(ast.Name(owner) | ast.Attribute(_, owner), name):
            code.names.update((name, f"{owner}.{name}"))
        case ast.Attribute(_, name) | ast.Name(name):
            code.names.add(name)
        case ast.Constant("/proc/self/exe"):
            code.names.add("/proc/self/exe")


def _with_parents(modules: Iterable[str]) -> Iterator[str]:
    for parts in (module.split(".", MOST_DEPTH) for module in modules):
        yield from (".".join(parts[: count + 1]) for count in range(len(parts)))
