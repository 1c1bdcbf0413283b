"""The organiser's data about single images: labels, answers and pixels."""

import base64
import json
import math
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..game.outcomes import OUTCOMES, UNANSWERED
from ..scoring.matches import Matches
from ..store import Blobs, Player
from ..store.packs import read_pack
from .site import Site

BYTES_PER_FILE = 2**19


def source_details(matches: Matches) -> dict[str, Any]:
    return matches.record.sources.model_dump(
        include={"ids", "labels", "targets", "epsilons", "class_names", "first_label"}
    )


def attack_details(matches: Matches, attack: Player | None, site: Site, blobs: Blobs | None) -> dict[str, Any]:
    """All that a matchup's page or an image's needs of one attack. Without `blobs` there are no pixels."""
    labels, places = np.unique(matches.labels(attack), return_inverse=True)
    said = [None if label == UNANSWERED else str(label) for label in labels.tolist()]
    answers = places.ravel() * len(OUTCOMES) + matches.outcomes(attack).ravel()
    return {
        "said": said,  # as text: any integer is an answer, and JavaScript's are short
        "outcomes": OUTCOMES,
        "answers": _packed(answers, len(said) * len(OUTCOMES)),  # each is a place in both of those lists
        "played": matches.played_against(attack).tolist(),
        "distances": [None if math.isnan(one) else float(f"{one:.6g}") for one in matches.distances(attack).tolist()],
        "pictures": _picture_files(matches, attack, site, blobs) if blobs else [],
    }


def _packed(values: NDArray[np.intp], bound: int) -> dict[str, Any]:
    kind = np.min_scalar_type(bound).newbyteorder("<")
    return {"bytes": kind.itemsize, "base64": base64.b64encode(values.astype(kind).tobytes()).decode()}


def _picture_files(matches: Matches, attack: Player | None, site: Site, blobs: Blobs) -> list[tuple[str, list[int]]]:
    """Data addresses, since a page on disk may not read the pixels of an image file."""

    opened = lru_cache(1)(lambda pack: dict(read_pack(blobs, pack)))

    def addresses(pack: str, sources: list[int]) -> str:
        pngs = opened(pack)
        return json.dumps([f"data:image/png;base64,{base64.b64encode(pngs[source]).decode()}" for source in sources])

    size = max(1, BYTES_PER_FILE // math.prod(matches.record.sources.shape))
    groups = [
        (pack, sources[start : start + size])
        for pack, sources in matches.packs(attack)
        if blobs.has(pack)
        for start in range(0, len(sources), size)
    ]
    return [(site.data_by_key(f"{pack} {group}", partial(addresses, pack, group)), group) for pack, group in groups]
