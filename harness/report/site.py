"""A site's files. Each is named by its content, so a rebuild writes only what changed and no cache goes stale."""

import hashlib
import json
import re
from collections.abc import Callable
from pathlib import Path

from ..common.files import make_private_folder
from ..common.writing import write_atomically

ASSETS = Path(__file__).with_name("assets")
SCRIPTS = ("core", "rounds", "standings", "matrix", "matchup", "image", "entry", "history", "router")
OUR_NAME = re.compile(r"[0-9a-f]{24}\.(js|css)|\..*\.partial")


class Site:
    """For one writer at a time, or one would remove the other's files."""

    def __init__(self, folder: Path, *, is_private: bool) -> None:
        self.folder, self.files = folder, folder / "files"
        if is_private:
            folder.parent.mkdir(parents=True, exist_ok=True)
            make_private_folder(folder)
        self.files.mkdir(parents=True, exist_ok=True)
        self.present = {path.name: path.stat().st_size for path in self.files.iterdir()}
        self.used: set[str] = set()

    def data(self, value: object) -> str:
        """Data is a script, since a page that is opened from disk may load nothing else."""
        text = json.dumps(value, separators=(",", ":"))
        return self.data_by_key(text, lambda: text)

    def data_by_key(self, key: str, make_json: Callable[[], str]) -> str:
        """For data that is costly to make. `key` must change whenever it would."""
        return self._file(key, "js", lambda: f"advarena.loaded({make_json()});\n")

    def finish(self, summary: object) -> None:
        """The page is replaced in one step, and only then do the files of the old one go."""
        code = "\n".join((ASSETS / f"{name}.js").read_text("utf-8") for name in SCRIPTS)
        style = (ASSETS / "style.css").read_text("utf-8")
        page = (ASSETS / "index.html").read_text("utf-8")
        names = {"style": self._file(style, "css", lambda: style), "script": self._file(code, "js", lambda: code)}
        write_atomically(self.folder / "index.html", page.format(summary=self.data(summary), **names))
        for name in filter(OUR_NAME.fullmatch, self.present.keys() - self.used):
            (self.files / name).unlink(missing_ok=True)

    def _file(self, key: str, suffix: str, make: Callable[[], str]) -> str:
        name = f"{hashlib.sha256(key.encode()).hexdigest()[:24]}.{suffix}"
        if not self.present.get(name) and name not in self.used:  # a power cut can leave one empty
            write_atomically(self.files / name, make())
        self.used.add(name)
        return name
