"""Which image, if any, an entry runs in."""

import re

from ..arena.settings import Settings
from ..common.errors import InvalidEntry
from .metadata import Metadata


def choose_image(metadata: Metadata, settings: Settings, has_gpu: bool) -> tuple[str | None, str]:
    """The image's name, or None for bubblewrap, and a word on that for the entry's status."""
    named = (metadata.container_gpu if has_gpu else None) or metadata.container
    listed = {_canonical(image): image for image in settings.docker.images}
    listed |= {_canonical(dead): image for dead, image in settings.docker.aliases.items()}
    if settings.sandbox != "bubblewrap" and named and (image := listed.get(_canonical(named))):
        return image, f"runs in {image}"
    why = f", as arena.toml does not list {named}" if named and settings.sandbox != "bubblewrap" else ""
    if settings.sandbox != "docker":
        return None, f"runs under bubblewrap{why}" if named or listed else ""
    if settings.docker.default is None:
        raise InvalidEntry(f'"container" must name one of this arena\'s images: {", ".join(listed.values())}')
    return settings.docker.default, f"runs in {settings.docker.default}{why}"


def _canonical(image: str) -> str:
    image = re.sub(r"^((index\.)?docker\.io/)?(library/)?", "", image.strip())
    return image if re.search("[:@]", image.rpartition("/")[2]) else f"{image}:latest"
