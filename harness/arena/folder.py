"""An arena: a folder with arena.toml and the places that follow from it."""

from dataclasses import dataclass
from pathlib import Path

from ..common.errors import ArenaError
from ..common.files import is_there
from .privacy import close_private_folders
from .settings import Settings
from .settings_file import read_settings

SETTINGS_FILE = "arena.toml"


@dataclass(frozen=True)
class Arena:
    root: Path
    settings: Settings

    @property
    def submissions(self) -> Path:
        return self.root / Path(self.settings.submissions).expanduser()

    @property
    def state(self) -> Path:
        return self.root / ".arena"

    @property
    def results(self) -> Path:
        return self.root / "results"


def open_arena(folder: str | Path) -> Arena:
    root = Path(folder).resolve()
    if not is_there(root / SETTINGS_FILE):
        raise ArenaError(f"{root} is not an arena: it has no {SETTINGS_FILE}. Make one with `advarena init DIR`.")
    close_private_folders(root)
    settings = read_settings(root / SETTINGS_FILE)
    if (index := settings.package_index) and "://" not in index:
        settings = settings.model_copy(update={"package_index": str(root / Path(index).expanduser())})
    return Arena(root, settings)
