"""The installed packages: their versions, what each is imported as, and what each needs."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cache, cached_property
from importlib.metadata import PathDistribution
from pathlib import Path

from ..common.hashing import digest
from ..sandbox.host import site_folders
from . import mentions
from .library import library_digest, library_files

PYTHON, LIBRARY = "python", "advarena"  # these two count as packages
# The start of a line of RECORD: a program, or what lies at the top of site-packages.
PROVIDED = re.compile(r"^(?:[./]+bin/([\w-]+)|(\w+)(?:/|\.py,|\.[\w.-]*so,))", re.MULTILINE)


class Installed:
    """As they are when it is made. All but the versions is read only if asked for."""

    def __init__(self) -> None:
        self._folders: dict[str, list[Path]] = defaultdict(list)
        for path in (path for folder in site_folders() for path in sorted(folder.glob("*.*-info"))):
            self._folders[plain_name(path.stem.partition("-")[0])].append(path)
        self._folders.pop(LIBRARY, None)  # entries get a copy of its files, whatever its version says
        self.versions = {
            name: ", ".join(path.stem.partition("-")[2] for path in paths) for name, paths in self._folders.items()
        }
        self.versions |= {PYTHON: sys.version, LIBRARY: library_digest()}
        self.digest = digest(self.versions)
        self._requirements: dict[str, list[str]] = {}

    def versions_of(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self.versions[name] for name in sorted(names) if name in self.versions}

    def behind(self, words: set[str]) -> set[str]:
        """The packages that code with these words in it may use, with all that those need."""
        names = {PYTHON}
        if LIBRARY in words:
            names.add(LIBRARY)
            words = words | self._library_imports[False] | (self._library_imports[True] if "slim" in words else set())
        words = words | {"sitecustomize"}  # every Python imports it
        named = {plain_name(word) for word in words} & self._folders.keys()
        return names | self.needed_by(named.union(*(self._providers.get(word, ()) for word in words)))

    def needed_by(self, requirements: Iterable[str], added: dict[str, list[str]] | None = None) -> set[str]:
        """The packages that these name, and all that they need. `added` has the requirements of further ones."""
        further = {plain_name(name): lines for name, lines in (added or {}).items()}
        seen: set[tuple[str, str]] = set()
        waiting = [(line, "") for line in requirements]
        while waiting:
            for name, extra in _asked_for(*waiting.pop()):
                if (name, extra) not in seen:
                    seen.add((name, extra))
                    waiting += [(needed, extra) for needed in further.get(name) or self._requirements_of(name)]
        return {name for name, _ in seen}

    def _requirements_of(self, name: str) -> list[str]:
        if name not in self._requirements:
            packages = map(PathDistribution, self._folders.get(name, ()))
            self._requirements[name] = [line for package in packages for line in package.requires or ()]
        return self._requirements[name]

    @cached_property
    def _providers(self) -> dict[str, set[str]]:
        """By module or program. importlib's packages_distributions takes seconds, and knows no programs."""
        providers = defaultdict(set)
        for name, paths in self._folders.items():
            for package in map(PathDistribution, paths):
                listed = {"".join(found) for found in PROVIDED.findall(package.read_text("RECORD") or "")}
                for provided in (*listed, *(package.read_text("top_level.txt") or "").split()):
                    providers[provided].add(name)
        return providers

    @cached_property
    def _library_imports(self) -> dict[bool, set[str]]:
        """By whether they are the tf-slim helper's, so that TensorFlow counts only for the entries that use it."""
        imports: dict[bool, set[str]] = defaultdict(set)
        for path in (path for path in library_files().values() if path.suffix == ".py"):
            imports[path.stem == "slim"] |= mentions.imported(path.read_text("utf-8"))
        return imports


@cache
def _asked_for(line: str, asked_extra: str) -> list[tuple[str, str]]:
    """A requirement's package, bare and with each of its extras. Parsing is slow, and every entry needs the same."""
    from packaging.requirements import Requirement  # slow to import, and seldom needed

    try:
        requirement = Requirement(line)
        if requirement.marker and not requirement.marker.evaluate({"extra": asked_extra}):
            return []
    except ValueError, KeyError:  # pip would not have followed it either
        return []
    return [(plain_name(requirement.name), extra) for extra in {"", *requirement.extras}]


def plain_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
