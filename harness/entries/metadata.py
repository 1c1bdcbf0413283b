"""metadata.json."""

import json
import posixpath
import re
import unicodedata
from dataclasses import dataclass
from typing import Any

from ..common.errors import InvalidEntry
from ..common.files import some_of
from ..game import TRACKS
from ..store import Blobs, Kind
from .contents import Contents
from .discovery import ARCHIVE_SUFFIXES, METADATA, hint_at_metadata

MAX_WEIGHTS = 16
KEYS = {key.replace("_", ""): key for key in ("type", "entry_point", "weights", "container", "container_gpu")}
NOT_FOR_LINUX = (".bat", ".cmd", ".ps1", ".exe", ".ipynb")
HUB_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}(@[0-9a-f]{40})?", re.ASCII)


@dataclass(frozen=True)
class Metadata:
    entry_point: str
    weights: tuple[str, ...]
    container: str | None
    container_gpu: str | None


def read_keys(contents: Contents, blobs: Blobs) -> dict[str, Any]:
    content = contents.read_small_file(METADATA, blobs)
    if content is None:
        raise InvalidEntry(f"it has no {METADATA} at its top{_hint(contents)}")
    try:
        keys = json.loads(content, object_pairs_hook=tuple)  # as pairs, or a repeated key would pass unseen
    except UnicodeDecodeError as error:
        raise InvalidEntry(f"{METADATA}: save it as UTF-8 ({error})") from error
    except (ValueError, RecursionError) as error:
        raise InvalidEntry(f"{METADATA} is not valid JSON: {error}") from error
    if not isinstance(keys, tuple):
        raise InvalidEntry(f'{METADATA} must be an object with "type" and "entry_point"')
    known: dict[str, Any] = {}
    for key, value in keys:
        if (meant := KEYS.get(re.sub(r"[\s_-]", "", key).lower())) and known.setdefault(meant, value) != value:
            raise InvalidEntry(f'{METADATA} has "{meant}" twice, with different values')
    return known


def _hint(contents: Contents) -> str:
    if nested := [path for path in sorted(contents.files) if path.lower().endswith(f"/{METADATA}")]:
        return f"; an archive holds one entry, but this has {some_of(nested)}"
    if packed := [path for path in sorted(contents.files) if path.lower().endswith(ARCHIVE_SUFFIXES)]:
        return f"; it holds the archive {packed[0]}, so send that itself"
    return hint_at_metadata(contents.files)


def parse_kind(keys: dict[str, Any]) -> Kind:
    spelt = re.sub(r"[\s-]", "_", str(keys.get("type")).strip().lower()).replace("defence", "defense")
    for kind in TRACKS:
        if spelt == kind:
            return kind
    raise InvalidEntry(f'{METADATA}: "type" must be one of {", ".join(TRACKS)}, not {keys.get("type")!r:.80}')


def parse_metadata(keys: dict[str, Any], contents: Contents) -> Metadata:
    given = keys.get("entry_point")
    if not isinstance(given, str):
        raise InvalidEntry(f'{METADATA}: "entry_point" must name a script')
    entry_point = _find(posixpath.normpath(given.strip().replace("\\", "/")), contents)
    if entry_point is None:
        hint = ". Name the script alone, with no interpreter or arguments." if " " in given.strip() else ""
        raise InvalidEntry(f"the entry point {given!r:.80} is not a file in the entry{hint}")
    if entry_point.lower().endswith(NOT_FOR_LINUX):
        raise InvalidEntry(f"the entry point {given!r:.80} can't run in the sandbox; use a .py file or a shell script")

    weights = keys.get("weights") or []
    weights = [weights] if isinstance(weights, str) else weights
    if not isinstance(weights, list) or not all(isinstance(name, str) and HUB_NAME.fullmatch(name) for name in weights):
        raise InvalidEntry(f'{METADATA}: "weights" must list hub models, as ["timm/resnet18.a1_in1k"]')
    if len(weights) > MAX_WEIGHTS:
        raise InvalidEntry(f'{METADATA}: "weights" names more than {MAX_WEIGHTS} models')
    images = (str(keys[key])[:255] if keys.get(key) else None for key in ("container", "container_gpu"))
    return Metadata(entry_point, tuple(weights), *images)


def _find(path: str, contents: Contents) -> str | None:
    """As Windows and macOS would, where letter case and the spelling of accents make no difference."""

    def plain(name: str) -> str:
        return unicodedata.normalize("NFC", name).casefold()

    names = contents.files.keys() | contents.links.keys()
    alike = [path] if path in names else [name for name in names if plain(name) == plain(path)]
    found = contents.destination(alike[0]) if len(alike) == 1 else None
    return found if found in contents.files else None
