"""metadata.json."""

import json
import posixpath
import re
from dataclasses import dataclass
from typing import Any

from ..errors import InvalidEntry
from ..files import some_of
from ..store import KINDS, Blobs, Kind
from .contents import Contents
from .discovery import METADATA

MAX_BYTES = 2**20
MAX_WEIGHTS = 16
HUB_NAME = re.compile(r"\w[\w.-]{0,95}/\w[\w.-]{0,95}(@[0-9a-f]{40})?", re.ASCII)


@dataclass(frozen=True)
class Metadata:
    entry_point: str
    weights: tuple[str, ...]
    container: str | None
    container_gpu: str | None


def read_keys(contents: Contents, blobs: Blobs) -> dict[str, Any]:
    name = min((path for path in contents.files if path.lower() == METADATA), default=None)
    if name is None:
        nested = [path for path in contents.files if path.lower().endswith(f"/{METADATA}")]
        hint = f"; an archive holds one entry, but this has {some_of(nested)}" if nested else ""
        raise InvalidEntry(f"it has no {METADATA} at its top{hint}")
    path = blobs.path(contents.files[name])
    if path.stat().st_size > MAX_BYTES:
        raise InvalidEntry(f"{METADATA} is larger than 1M")
    try:
        keys = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InvalidEntry(f"{METADATA} is not valid JSON: {error}") from error
    if not isinstance(keys, dict):
        raise InvalidEntry(f'{METADATA} must be an object with "type" and "entry_point"')
    return {key.strip().lower(): value for key, value in keys.items()}


def parse_kind(keys: dict[str, Any]) -> Kind:
    spelt = re.sub(r"[\s-]", "_", str(keys.get("type")).strip().lower()).replace("defence", "defense")
    for kind in KINDS:
        if spelt == kind:
            return kind
    raise InvalidEntry(f'{METADATA}: "type" must be one of {", ".join(KINDS)}, not {keys.get("type")!r:.80}')


def parse_metadata(keys: dict[str, Any], contents: Contents) -> Metadata:
    given = keys.get("entry_point")
    if not isinstance(given, str):
        raise InvalidEntry(f'{METADATA}: "entry_point" must name a script')
    entry_point = contents.destination(posixpath.normpath(given.strip().replace("\\", "/")))
    if entry_point not in contents.files:
        alike = [path for path in contents.files if path.lower() == entry_point.lower()]
        hint = f" (but {alike[0]!r} is: letter case matters)" if alike else ""
        raise InvalidEntry(f"the entry point {given!r:.80} is not a file in the entry{hint}")

    weights = keys.get("weights") or []
    weights = [weights] if isinstance(weights, str) else weights
    if not isinstance(weights, list) or not all(isinstance(name, str) and HUB_NAME.fullmatch(name) for name in weights):
        raise InvalidEntry(f'{METADATA}: "weights" must list hub models, as ["timm/resnet18.a1_in1k"]')
    if len(weights) > MAX_WEIGHTS:
        raise InvalidEntry(f'{METADATA}: "weights" names more than {MAX_WEIGHTS} models')
    images = (str(keys[key])[:255] if keys.get(key) else None for key in ("container", "container_gpu"))
    return Metadata(entry_point, tuple(weights), *images)
