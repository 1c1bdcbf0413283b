"""Hub models that an entry names. They are fetched before its clock starts, since a sandbox has no network."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from ..common.errors import Damaged, HarnessError, InvalidEntry
from ..common.sizes import format_size
from ..store import Blobs, Store
from .hub import describe, is_refusal, patiently, status_of

# Only formats that hold no code.
CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
WHOLE, INDEX = "model.safetensors", "model.safetensors.index.json"
SHARD = re.compile(r"\w[\w.-]{0,200}\.safetensors", re.ASCII)  # it becomes a file's name here
MOST_BYTES, MOST_JSON_BYTES, MOST_SHARDS = 4 * 2**30, 4 * 2**20, 256


@dataclass(frozen=True)
class HubModel:
    repository: str
    revision: str
    files: dict[str, str]  # name -> digest


def fetch(name: str, store: Store) -> HubModel:
    """An arena pins a name to the revision that it saw first, so all its entries and re-runs get the same weights."""
    repository, _, revision = name.partition("@")
    pinned = store.recall(f"hub:{name}", "")
    if pinned and store.holds(pinned["files"].values()):
        return HubModel(repository, **pinned)

    remote = Remote(repository, pinned["revision"] if pinned else revision or "main", store.blobs)
    try:
        remote.list_files()
        store.blobs.require_room(remote.size)
        files = {file_name: remote.download(file_name) for file_name in remote.tags}
    except InvalidEntry, Damaged:
        raise
    except Exception as error:  # the hub client's network errors change with its HTTP library
        raise HarnessError(f"could not fetch {repository} from the hub: {describe(error)}") from error
    store.remember(f"hub:{name}", "", {"revision": remote.revision, "files": files})
    return HubModel(repository, remote.revision, files)


@dataclass
class Remote:
    """It is asked with no token: an entrant must not get at the organiser's private models."""

    repository: str
    revision: str  # a commit, once a file has been found
    blobs: Blobs
    tags: dict[str, str] = field(default_factory=dict)  # the ETag of each file found
    size: int = 0  # of the weights among them

    def list_files(self) -> None:
        if not self._find(CONFIG):
            raise InvalidEntry(f"weights: the hub has no public {self.repository} with a {CONFIG}, or it is gated")
        if not (self._find(WHOLE) or (self._find(INDEX) and all(map(self._find, self._shards())))):
            raise InvalidEntry(f"weights: {self.repository} has no public {WHOLE}, whole or in shards")
        self._find(PREPROCESSOR)

    def download(self, name: str) -> str:
        import huggingface_hub as hub  # slow to import, and most rounds never need it

        def stored(afresh: bool) -> str:
            path = patiently(
                lambda: hub.hf_hub_download(
                    self.repository, name, revision=self.revision, token=False, force_download=afresh
                )
            )
            with Path(path).open("rb") as file:
                return self.blobs.put_stream(file)

        for digest in map(stored, (False, True)):  # the client trusts its cache, and checks only a download's size
            if len(self.tags[name]) != len(digest) or self.tags[name] == digest:  # a large file's tag is its SHA-256
                return digest
        raise HarnessError(f"{name} fails its checksum")

    def _find(self, name: str) -> bool:
        import huggingface_hub as hub

        try:
            url = hub.hf_hub_url(self.repository, name, revision=self.revision)
            found = patiently(lambda: hub.get_hf_file_metadata(url, token=False))
        except Exception as error:
            # A server that has shown one file of this model is believed about the others.
            if is_refusal(error) or (self.tags and status_of(error) == 404):
                return False
            raise
        if found.commit_hash is None or found.size is None:
            raise HarnessError("it gave no revision or size")
        is_json = name.endswith(".json")
        self.size += 0 if is_json else found.size
        if self.size > MOST_BYTES or (is_json and found.size > MOST_JSON_BYTES):
            what, most = (f"{name} of ", MOST_JSON_BYTES) if is_json else ("", MOST_BYTES)
            raise InvalidEntry(f"weights: {what}{self.repository} is larger than {format_size(most)}")
        self.revision, self.tags[name] = found.commit_hash, found.etag or ""
        return True

    def _shards(self) -> list[str]:
        index = self.blobs.read(self.download(INDEX))
        try:
            names = sorted(set(json.loads(index)["weight_map"].values()))
            if 0 < len(names) <= MOST_SHARDS and all(map(SHARD.fullmatch, names)):
                return names
        except ValueError, KeyError, TypeError, AttributeError, RecursionError:
            pass
        raise InvalidEntry(f"weights: {INDEX} of {self.repository} must list 1 to {MOST_SHARDS} .safetensors files")
