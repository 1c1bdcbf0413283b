"""Hub models that an entry names. They are fetched before its clock starts, since a sandbox has no network."""

from dataclasses import dataclass
from pathlib import Path

from ..errors import HarnessError, InvalidEntry
from ..settings import format_size
from ..store import Store

# Only formats that hold no code, each with its largest size.
FILES = {"model.safetensors": 4 * 2**30, "config.json": 2**20}
REFUSALS = (401, 403, 404)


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

    import huggingface_hub as hub  # slow to import, and most rounds never need it

    revision, tags = _look_up(repository, pinned["revision"] if pinned else revision or "main", store)

    def download(file_name: str) -> str:
        for afresh in (False, True):  # the hub client trusts its cache, and checks only the size of a download
            path = hub.hf_hub_download(repository, file_name, revision=revision, token=False, force_download=afresh)
            with Path(path).open("rb") as file:
                digest = store.blobs.put_stream(file)
            if len(tags[file_name]) != len(digest) or tags[file_name] == digest:  # a large file's tag is its SHA-256
                return digest
        raise HarnessError(f"{file_name} fails its checksum")

    try:
        files = {file_name: download(file_name) for file_name in FILES}
    except Exception as error:  # the hub has said that it is there, so no failure is the entry's
        raise HarnessError(f"could not fetch {repository} from the hub: {error}") from error
    store.remember(f"hub:{name}", "", {"revision": revision, "files": files})
    return HubModel(repository, revision, files)


def _look_up(repository: str, revision: str, store: Store) -> tuple[str, dict[str, str]]:
    """The commit, and each file's ETag."""
    import huggingface_hub as hub

    tags = {}
    for file_name, most in FILES.items():
        try:  # with no token: an entrant must not get at the organiser's private models
            remote = hub.get_hf_file_metadata(hub.hf_hub_url(repository, file_name, revision=revision), token=False)
        except Exception as error:  # the hub client's network errors change with its HTTP library
            response = getattr(error, "response", None)
            is_refusal = response is not None and response.status_code in REFUSALS
            if isinstance(error, hub.errors.HFValidationError) or (is_refusal and "Egress" not in type(error).__name__):
                raise InvalidEntry(f"weights: the hub has no public {repository} with {' and '.join(FILES)}") from error
            raise HarnessError(f"could not fetch {repository} from the hub: {error}") from error
        if remote.commit_hash is None or remote.size is None:
            raise HarnessError(f"the hub gave no revision or size for {repository}")
        if remote.size > most:
            raise InvalidEntry(f"weights: {file_name} of {repository} is larger than {format_size(most)}")
        store.blobs.require_room(remote.size)
        revision, tags[file_name] = remote.commit_hash, remote.etag or ""
    return revision, tags
