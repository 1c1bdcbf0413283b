"""What an arena remembers: a SQLite database and content-addressed files."""

from .blobs import Blobs
from .database import Store
from .opening import open_store
from .records import CLEAN, KINDS, Batch, Kind, Play, Player, Result, Round, Sources, Verdict

__all__ = [
    "CLEAN",
    "KINDS",
    "Batch",
    "Blobs",
    "Kind",
    "Play",
    "Player",
    "Result",
    "Round",
    "Sources",
    "Store",
    "Verdict",
    "open_store",
]
