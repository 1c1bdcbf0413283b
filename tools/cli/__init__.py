"""The command line. Each command is a file in commands/, and imports what it needs only when it runs."""

from .app import main

__all__ = ["main"]
