"""The organiser's data about single images: labels, answers and pixels."""

import base64
import json
import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..scoring.matches import NO_LABEL, Matches
from ..store import CLEAN, Blobs
from ..store.packs import read_pack
from .site import Site

BYTES_PER_FILE = 2**19


def source_details(matches: Matches) -> dict[str, Any]:
    return matches.record.sources.model_dump(
        include={"ids", "labels", "targets", "epsilons", "class_names", "first_label"}
    )


def attack_details(matches: Matches, attack: str, site: Site, blobs: Blobs | None) -> dict[str, Any]:
    """All that a matchup's page or an image's needs of one attack. Without `blobs` there are no pixels."""
    attacker = next((player for player in matches.attacks if player.name == attack), None)
    answers = [matches.labels(attack, defense.name) for defense in matches.defenses]
    said, places = np.unique(np.concatenate([[NO_LABEL], *answers]), return_inverse=True)
    distances = np.where(matches.has_image[attack], 0, -1)
    for play in matches.plays_of[attack] if attack != CLEAN else ():
        distances[play.result.sources] = play.result.distances
    return {
        "said": [None, *map(str, said[1:].tolist())],  # as text: any integer is an answer, and JavaScript's are short
        "answers": _packed(places[1:], len(said)),
        "played": [matches.is_played(attacker, defense) for defense in matches.defenses],
        "distances": distances.tolist(),
        "pictures": _picture_files(matches, attack, site, blobs) if blobs else [],
    }


def _packed(values: NDArray[np.intp], bound: int) -> dict[str, Any]:
    kind = np.min_scalar_type(bound).newbyteorder("<")
    return {"bytes": kind.itemsize, "base64": base64.b64encode(values.astype(kind).tobytes()).decode()}


def _picture_files(matches: Matches, attack: str, site: Site, blobs: Blobs) -> list[tuple[str, list[int]]]:
    """Data addresses, since a page on disk may not read the pixels of an image file."""

    def addresses(pack: str, sources: list[int]) -> str:
        pngs = dict(read_pack(blobs, pack, set(sources)))
        return json.dumps([f"data:image/png;base64,{base64.b64encode(pngs[source]).decode()}" for source in sources])

    size = max(1, BYTES_PER_FILE // math.prod(matches.record.sources.shape))
    groups = [
        (pack, sources[start : start + size])
        for pack, sources in matches.packs(attack)
        if blobs.has(pack)
        for start in range(0, len(sources), size)
    ]
    return [(site.data_by_key(f"{pack} {group}", partial(addresses, pack, group)), group) for pack, group in groups]
