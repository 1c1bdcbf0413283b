"""Opening a store: one writer at a time, who also upgrades and repairs it, and any number of readers."""

import fcntl
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import datetime
from pathlib import Path

from ..common.errors import ArenaError
from ..common.files import is_there, make_private_folder
from . import repair
from .blobs import Blobs
from .database import Store
from .rows import connect
from .upgrades import FORMAT, upgrade

ERRORS = (sqlite3.DatabaseError, UnicodeDecodeError)  # the second from a message that quotes a garbled table


@contextmanager
def open_store(folder: Path, *, write: bool = False, trusts_stamps: bool = True) -> Iterator[Store]:
    """To a reader, a store that isn't there is empty."""
    path = folder / "store.sqlite"
    with ExitStack() as stack:
        scratch = stack.enter_context(_sole_writer(folder)) if write else None
        try:
            repairs = _make_sound(path, scratch) if scratch else None
            connection = stack.enter_context(closing(connect(path if write or is_there(path) else ":memory:")))
            if (version := _version(connection, path)) < FORMAT:  # a reader changes nothing, so it upgrades a copy
                connection.backup(connection := stack.enter_context(closing(connect(":memory:"))))
                upgrade(connection, version, _written(path))
            yield Store(connection, Blobs(folder / "files", scratch, trusts_stamps), repairs)
        except ERRORS as error:
            remedy = ". It is damaged, and `advarena run` repairs it." if repair.is_damage(error) else ""
            raise ArenaError(f"{path}: {error}{remedy}") from error


def _make_sound(path: Path, scratch: Path) -> str | None:
    try:
        with closing(connect(path)) as connection:
            upgrade(connection, _version(connection, path), _written(path))
            repair.check(connection)
    except ERRORS as error:
        if not repair.is_damage(error):
            raise
        return repair.rebuild(path, scratch)
    return None


def _version(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > FORMAT:
        raise ArenaError(f"{path} has format {version}, from a newer advarena than this one (format {FORMAT}); upgrade")
    return max(0, version)


def _written(path: Path) -> datetime:
    return datetime.fromtimestamp(int(path.stat().st_mtime) if path.exists() else 0).astimezone()


@contextmanager
def _sole_writer(folder: Path) -> Iterator[Path]:
    make_private_folder(folder)  # it holds the true labels
    with (folder / "lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise ArenaError(f"another run is using {folder.parent}; wait for it to end") from error
        scratch = folder / "scratch"
        shutil.rmtree(scratch, ignore_errors=True)  # left by a run that was killed
        scratch.mkdir(mode=0o700, exist_ok=True)
        try:
            yield scratch
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
