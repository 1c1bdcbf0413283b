"""From the drop folder to entries that are ready to run."""

from .discovery import discover
from .entry import Entry, read_entry

__all__ = ["Entry", "discover", "read_entry"]
