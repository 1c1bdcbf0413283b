"""How an arena has moved on since a round, in words."""

from typing import Any

from ..arena import Arena
from ..arena.settings import Settings
from ..common.errors import ArenaError, HarnessError, InvalidEntry
from ..common.files import some_of
from ..entries.discovery import Found
from ..entries.entry import read_contents
from ..runtime.installed import LIBRARY, Installed
from ..sampling.sources import current_sources
from ..sampling.training_set import current_training_set
from ..store import Player, Round, Sources, Store

# What these name is compared by content instead, or changes no table.
NOT_COMPARED = {"dataset", "training_set", "submissions", "class_names", "report_images", "limits.log"}


def recorded_settings(settings: Settings) -> dict[str, Any]:
    return settings.model_dump(exclude={"package_index"})  # an index's address may hold a password


def changes(before: Round, now: Round, installed: Installed) -> list[str]:
    """All that could alter a table, but for entries that are new."""
    present = {player.name: player for player in now.players + now.benched}
    edited = [p.name for p in before.players if (same := present.get(p.name)) and _differ(p, same, now)]
    gone = [player.name for player in before.players if player.name not in present]
    found = [f"{some_of(edited)} changed"] if edited else []
    found += [f"{some_of(gone)} left the drop folder"] if gone else []
    found += _changed_settings(_flat(before.settings), _flat(now.settings))
    if _content(before.sources) != _content(now.sources):
        found.append("the dataset or its settings changed")
    elif before.training_set != now.training_set:
        found.append("the training set changed")
    if before.has_gpu is not None and before.has_gpu != now.has_gpu:
        found.append(f"jobs {'now' if now.has_gpu else 'no longer'} get a GPU")
    return found + _changed_packages(before, now, installed)


def stale_causes(arena: Arena, store: Store, before: Round, found: list[Found] | None) -> list[str]:
    """What a reader can tell without fetching anything. `found` is None if the drop folder is gone."""
    causes, now = [], before.model_copy(update={"settings": recorded_settings(arena.settings)})
    if found is None:
        causes.append(f"the drop folder {arena.submissions} is gone")
    else:
        items = {item.name: item for item in found}
        now.players = [
            _as_it_is(player, items[player.name], store) for player in before.players if player.name in items
        ]
    try:
        now.sources = current_sources(arena, store)
        if _content(now.sources) == _content(before.sources):  # else the images to clear it of were never stored
            now.training_set = current_training_set(arena, store, now.sources)
    except (ArenaError, HarnessError, OSError) as error:
        causes.append(f"the dataset can't be read any more ({error})")
    return causes + changes(before, now, Installed())


def _as_it_is(player: Player, found: Found, store: Store) -> Player:
    try:
        digest = read_contents(found, store)[1]
    except InvalidEntry, HarnessError, OSError:
        digest = None
    return player.model_copy(update={"digest": digest})


def _differ(before: Player, same: Player, now: Round) -> bool:
    """A benched entry may not have been read at all."""
    return (before.digest, before.image) != (same.digest, same.image) and same not in now.benched


def _content(sources: Sources) -> dict[str, Any]:
    return {name: value for name, value in vars(sources).items() if name not in ("dataset", "class_names", "ids")}


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    tables = {name: table for name, table in settings.items() if isinstance(table, dict)}
    nested = {f"{name}.{key}": value for name, table in tables.items() for key, value in table.items()}
    return {name: value for name, value in settings.items() if name not in tables} | nested


def _changed_settings(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Of those that both releases know."""
    names = (name for name in now if name in before and name not in NOT_COMPARED)
    return [
        f"{name} went from {_shown(before[name])} to {_shown(now[name])}" for name in names if before[name] != now[name]
    ]


def _shown(value: object) -> str:
    return "unset" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _changed_packages(before: Round, now: Round, installed: Installed) -> list[str]:
    versions = installed.versions
    changed = [
        "the library of advarena" if name == LIBRARY else f"{name} ({old} to {versions.get(name, 'none')})"
        for name, old in before.packages.items()
        if versions.get(name) != old
    ]
    # With a new entry, a package that is new to the round may have been there all along.
    if {player.digest for player in now.players} <= {player.digest for player in before.players} and not changed:
        changed = [f"{name} (new)" for name in now.packages if name not in before.packages]
    return [f"packages that entries use changed: {some_of(changed, 8)}"] if changed else []
