"""Content keys, and randomness that is a function of them."""

import hashlib
import heapq
import json


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def draw(key: str, index: int) -> int:
    """A large random number. Unlike a library's generator, it is the same in every version."""
    return int.from_bytes(hashlib.sha256(f"{key}:{index}".encode()).digest()[:16])


def shuffled(key: str, count: int, most: int | None = None) -> list[int]:
    """The first `most` of them take memory for no others."""
    return heapq.nsmallest(most or count, range(count), key=lambda index: draw(key, index))
