"""Entries that come as a zip or tar archive."""

from .reading import read_archive

__all__ = ["read_archive"]
