"""Talking to Docker or Podman, which must run on this machine."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from ..common.errors import HarnessError

API_SECONDS = 120


@contextmanager
def engine_errors(what: str) -> Iterator[None]:
    """Whatever the engine fails at is our fault, not an entry's."""
    import docker  # slow to import, and most rounds never need it

    try:
        yield
    except (docker.errors.DockerException, OSError) as error:
        raise HarnessError(f"{what}: {getattr(error, 'explanation', None) or error}") from error


def connect() -> Any:
    import docker

    with engine_errors("no container engine answers (for Podman, set DOCKER_HOST to its socket)"):
        return docker.from_env(timeout=API_SECONDS)


def is_podman(client: Any) -> bool:
    return any("Podman" in part["Name"] for part in client.version().get("Components", ()))


def resolve_image(name: str) -> str:
    """The digest of the image, which is pulled if it is not here."""
    import docker

    with closing(connect()) as client, engine_errors(f"could not get the image {name}"):
        try:
            return str(client.images.get(name).id)
        except docker.errors.ImageNotFound:
            client.images.pull(name)
            return str(client.images.get(name).id)
