"""Noticing when the drop folder has changed, and which entries are still on their way in."""

import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from ..arena import SETTINGS_FILE, open_arena
from ..common.errors import ArenaError
from ..common.files import tree_state
from ..entries import discover

QUIET_SECONDS = 3.0  # an entry has arrived once none of its files has changed for this long
POLL_SECONDS, RETRY_SECONDS = 0.5, 60
SETTINGS = f"/{SETTINGS_FILE}"  # no entry has this name


def arrivals(root: Path, is_pending: Callable[[], bool]) -> Iterator[set[str]]:
    """Yields whenever there is something new to play. The value names the entries that have arrived whole.

    While the last run `is_pending`, having met a fault, it also yields now and then for another try.
    """
    seen: dict[str, tuple[str, float]] = {}  # each one's state, and since when
    played, played_at = None, 0.0
    while True:
        started = time.monotonic()
        states = _states(root)
        now = time.monotonic()
        seen = {
            name: seen[name] if seen.get(name, ("",))[0] == state else (state, now) for name, state in states.items()
        }
        arriving = {name for name, (_, since) in seen.items() if started - since < QUIET_SECONDS}
        settled = {name: state for name, state in states.items() if name not in arriving}
        # An entry that is being replaced keeps its place in the tables until something else calls for a run.
        is_news = played is None or not (settled.items() <= played.items() and played.keys() <= states.keys())
        if (is_news or (is_pending() and now - played_at > RETRY_SECONDS)) and SETTINGS not in arriving:
            yield set(settled) - {SETTINGS}
            played, played_at = settled, time.monotonic()
        time.sleep(max(POLL_SECONDS, 10 * (now - started)))  # looking must not take the jobs' cores


def _states(root: Path) -> dict[str, str]:
    states = {SETTINGS: _state(root / SETTINGS_FILE)}
    with suppress(ArenaError, OSError):  # the run says what is wrong
        states |= {item.name: _state(item.path) for item in discover(open_arena(root).submissions)}
    return states


def _state(path: Path) -> str:
    try:
        return str(tree_state(path))
    except FileNotFoundError:  # it is changing at this very moment
        return str(time.monotonic())
    except OSError:
        return "unreadable"
