"""What an arena remembers: a SQLite database and content-addressed files."""

from .blobs import Blobs
from .database import Store
from .opening import open_store
from .records import (
    Epsilon,
    Heading,
    Kind,
    Place,
    Play,
    Player,
    Result,
    Round,
    Rules,
    SourceBatch,
    Sources,
    Step,
    Verdict,
)

__all__ = [
    "Blobs",
    "Epsilon",
    "Heading",
    "Kind",
    "Place",
    "Play",
    "Player",
    "Result",
    "Round",
    "Rules",
    "SourceBatch",
    "Sources",
    "Step",
    "Store",
    "Verdict",
    "open_store",
]
