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
    if pinned and all(map(store.blobs.has, pinned["files"].values())):
        return HubModel(repository, **pinned)

    revision, paths = _download(repository, pinned["revision"] if pinned else revision or "main")
    files = {}
    for file_name, path in paths.items():
        with path.open("rb") as file:
            files[file_name] = store.blobs.put_stream(file)
    store.remember(f"hub:{name}", "", {"revision": revision, "files": files})
    return HubModel(repository, revision, files)


def _download(repository: str, revision: str) -> tuple[str, dict[str, Path]]:
    import huggingface_hub as hub  # slow to import, and most rounds never need it

    # No token: an entrant must not get at the organiser's private models.
    try:
        for file_name, most in FILES.items():
            remote = hub.get_hf_file_metadata(hub.hf_hub_url(repository, file_name, revision=revision), token=False)
            if remote.commit_hash is None or remote.size is None:
                raise HarnessError("the hub gave no revision or size")
            if remote.size > most:
                raise InvalidEntry(f"weights: {file_name} of {repository} is larger than {format_size(most)}")
            revision = remote.commit_hash
        paths = {name: Path(hub.hf_hub_download(repository, name, revision=revision, token=False)) for name in FILES}
    except InvalidEntry:
        raise
    except Exception as error:  # the hub client's network errors change with its HTTP library
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in REFUSALS or isinstance(error, hub.errors.HFValidationError):
            raise InvalidEntry(f"weights: the hub has no public {repository} with {' and '.join(FILES)}") from error
        raise HarnessError(f"could not fetch {repository} from the hub: {error}") from error
    return revision, paths
