"""An arena's folder, and the settings in its arena.toml."""

from .folder import SETTINGS_FILE, Arena, open_arena

__all__ = ["SETTINGS_FILE", "Arena", "open_arena"]
