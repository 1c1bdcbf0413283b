"""Importing the Python file that a user named, much as if it had been run where it lies."""

import ast
import importlib
import itertools
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType

LOOSE = "_advarena_folder"  # the package of a file that has none, so that relative imports work
_imported: set[str] = set()  # for earlier files


@contextmanager
def imported(path: Path, maker: str) -> Iterator[ModuleType]:
    """Its folders are searched for a while only, or a file in them could later stand in for a library."""
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    if not maker:
        raise ValueError(f"name the class or function, as {path}:NAME. It has: {_makers_in(path)}")
    path = path.resolve()
    roots, known = _roots(path), set(sys.modules)
    # Two projects may each have a utils.py.
    for name in [name for name in _imported if name.startswith(LOOSE) or _root_of(name, roots)]:
        _imported.remove(name)
        known.discard(name)
        sys.modules.pop(name, None)
    before = sys.path[:], sys.argv, sys.dont_write_bytecode
    sys.path[:0], sys.argv, sys.dont_write_bytecode = map(str, roots), [str(path)], True
    importlib.invalidate_caches()
    try:
        with redirect_stdout(sys.stderr):  # stdout may be for JSON
            with running(f"importing {path.name}"):
                module = importlib.import_module(_module_name(path))
            if Path(module.__file__ or "").resolve() != path:
                raise ValueError(f"{path} can't be imported, since {module.__name__} already is {module.__file__}")
            if maker.replace("(", ".").partition(".")[0] not in vars(module):
                raise ValueError(f"{path.name} has no {maker}. It has: {_makers_in(path)}")
            yield module
    finally:
        sys.path[:], sys.argv, sys.dont_write_bytecode = before
        _imported.update(name for name in set(sys.modules) - known if _own_file(name, roots))
        _imported.update(name for name in sys.modules if name.startswith(LOOSE))


def files_behind(path: Path) -> dict[str, str]:
    """After `imported`, the file itself and then those that it imported from its project, by their place there."""
    path = path.resolve()
    roots = _roots(path)
    found = dict([(path, _package_root(path)), *filter(None, (_own_file(n, roots) for n in sorted(sys.modules)))])
    top = min([_package_root(path), *found.values()], key=lambda root: len(root.parts))
    return {str(file.relative_to(top)): str(file) for file in found if file.is_file()}


@contextmanager
def running(what: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        advice = ""
        if isinstance(error, ModuleNotFoundError):
            advice = ". Install it or, if it is part of the project, run this from the project's top folder"
        elif isinstance(error, SystemExit):
            advice = '. Put what only a script should do under `if __name__ == "__main__":`'
        raise ValueError(f"{what} failed: {described(error)}{advice}") from error


def described(error: BaseException) -> str:
    """With the last line of the user's own that it came through."""
    theirs = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in ("advarena", "torch", *sys.stdlib_module_names)
        and frame.f_code.co_filename.endswith(".py")
    ]
    return f"{type(error).__name__}: {str(error).strip().rpartition(chr(10))[2]}{''.join(theirs[-1:])}"


def _makers_in(path: Path) -> str:
    """The file's classes and functions, found without running it."""
    with running(f"reading {path.name}"):
        body = ast.parse(path.read_bytes()).body
    names = (node.name for node in body if isinstance(node, ast.ClassDef | ast.FunctionDef))
    return ", ".join(name for name in names if not name.startswith("_")) or "none of its own"


def _package_root(path: Path) -> Path:
    return next(folder for folder in path.parents if not (folder / "__init__.py").is_file() or folder == folder.parent)


def _roots(path: Path) -> list[Path]:
    """Where its imports may lie: by its package, beside it, or further up as far as the current folder."""
    above = itertools.takewhile(lambda folder: folder.is_relative_to(Path.cwd()), path.parents)
    return list(dict.fromkeys([_package_root(path), path.parent, *above]))


def _module_name(path: Path) -> str:
    parts = path.with_suffix("").relative_to(_package_root(path)).parts
    if any("." in part for part in parts):
        raise ImportError(f"Python can't import a name with a dot in it, as in {'/'.join(parts)}")
    if len(parts) > 1:
        return ".".join(parts).removesuffix(".__init__")
    package = sys.modules[LOOSE] = module_from_spec(ModuleSpec(LOOSE, None, is_package=True))
    package.__path__ = [str(path.parent)]
    return f"{LOOSE}.{path.stem}"


def _root_of(name: str, roots: list[Path]) -> Path | None:
    top = name.partition(".")[0]
    return next((root for root in roots if (root / f"{top}.py").is_file() or (root / top).is_dir()), None)


def _own_file(name: str, roots: list[Path]) -> tuple[Path, Path] | None:
    """A module's file and the root that it was found by, if one was: a virtual environment may lie there too."""
    about = getattr(sys.modules[name], "__dict__", {})
    top, _, rest = name.partition(".")
    if top == LOOSE:
        top, roots = rest.partition(".")[0], roots[:1]
    root = _root_of(top, roots) if top and top != "advarena" else None
    if root is None or root.name in ("site-packages", "dist-packages"):
        return None
    place = Path(about.get("__file__") or next(iter(about.get("__path__", ())), ""))
    return (place, root) if place == root / f"{top}.py" or place.is_relative_to(root / top) else None
