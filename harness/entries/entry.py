"""Turning what was found into an entry that can run, or into the reason why it can't."""

import sqlite3
from dataclasses import asdict, dataclass

from ..arena.settings import Settings
from ..common.errors import Damaged, InvalidEntry
from ..common.files import some_of
from ..common.hashing import digest
from ..common.text import printable
from ..game.outcomes import CLEAN
from ..runtime.installed import LIBRARY, Installed
from ..sandbox.engine import resolve_image
from ..store import Kind, Player, Store
from .archives import read_archive
from .containers import choose_image
from .contents import Contents
from .dependencies import may_use_gpu, packages_used
from .discovery import Found
from .folders import read_folder
from .metadata import parse_kind, parse_metadata, read_keys
from .requirements import install_requirements
from .weights import HubModel, fetch


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    digest: str  # of its own files
    key: str  # covers everything of the entry's that could change a job's result
    contents: Contents
    entry_point: str
    weights: list[HubModel]
    packages: dict[str, str]  # what its requirements added, by path and digest
    installed: dict[str, str]  # the versions of this machine's packages that it may use
    image: str | None  # a digest, or None under bubblewrap
    image_name: str | None
    gets_gpu: bool = False

    @property
    def files(self) -> set[str]:
        """The digests of all that is stored for it."""
        groups = (self.contents.files, self.packages, *(model.files for model in self.weights))
        return {name for group in groups for name in group.values()}


def read_contents(found: Found, store: Store) -> tuple[Contents, str]:
    """The entry's files and their digest."""
    if found.problem:
        raise InvalidEntry(found.problem)
    contents = read_folder(found.path, store) if found.path.is_dir() else read_archive(found.path, store)
    contents.check_tree()
    return contents, digest(contents.files, contents.links, sorted(contents.folders))


def read_entry(
    found: Found, store: Store, settings: Settings, installed: Installed, has_gpu: bool = False
) -> tuple[Player, Entry | None]:
    player = Player(name=found.name, team=found.team)
    try:
        contents, player.digest = read_contents(found, store)
        keys = read_keys(contents, store.blobs)
        if found.name == CLEAN:
            raise InvalidEntry(f"the name {CLEAN!r} stands for the untouched images; rename the entry")
        player.kind = parse_kind(keys)
        metadata = parse_metadata(keys, contents)
        image_name, note = choose_image(metadata, settings, has_gpu)
        image = resolve_image(image_name) if image_name else None
        # An image that the entry chose is its whole runtime, and may hold any Python.
        has_own_runtime = image_name not in (None, settings.docker.default)
        packages, needs = (
            ({}, set()) if has_own_runtime else install_requirements(contents, store, settings.package_index, installed)
        )
        used = needs | packages_used(contents, player.digest, metadata.entry_point, store, installed)
        versions = installed.versions_of(used & {LIBRARY} if image else used)
        weights = [fetch(name, store) for name in metadata.weights]
        gets_gpu = has_gpu and bool(
            has_own_runtime or packages or may_use_gpu(contents, metadata.entry_point, store.blobs, installed)
        )
    except Damaged, sqlite3.Error:
        raise
    except Exception as error:  # whatever one entry brings out in us, the others still play
        player.verdict = "invalid" if isinstance(error, InvalidEntry) else "harness_error"
        player.detail = printable(str(error) or type(error).__name__)
        return player, None
    escaping = some_of(sorted(contents.escaping_links()))
    notes = (note, escaping and f"links that leave the entry were left out: {escaping}")
    player.detail, player.image = printable("; ".join(filter(None, notes))), image
    key = digest(player.digest, [asdict(model) for model in weights], packages, versions, image)
    parts = (contents, metadata.entry_point, weights, packages, versions, image, image_name, gets_gpu)
    return player, Entry(found.name, player.kind, player.digest, key, *parts)
