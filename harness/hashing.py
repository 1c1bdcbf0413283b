"""Content keys, and randomness that is a function of them."""

import hashlib
import json


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def draw(key: str, index: int) -> int:
    """A large random number. Unlike a library's generator, it is the same in every version."""
    return int.from_bytes(hashlib.sha256(f"{key}:{index}".encode()).digest()[:16])


def shuffled(key: str, count: int) -> list[int]:
    return sorted(range(count), key=lambda index: draw(key, index))
