"""Asking the model hub, and telling its own "no" from a fault on the way there."""

import time
from collections.abc import Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from ..common.errors import HarnessError

PAUSES = (1, 2, 4)  # before each further try, unless the server asks for more
MOST_WAITING_SECONDS = 60  # for one file
LONGEST_TIMEOUT = 24 * 3600
# A proxy or a mirror sends the same status codes as the hub, but none of these.
HUB_HEADERS = ("X-Error-Code", "X-Error-Message", "X-Repo-Commit")
REFUSAL_CODES = ("RepoNotFound", "RevisionNotFound", "EntryNotFound", "GatedRepo")


class Busy(Exception):
    def __init__(self, response: Any) -> None:
        super().__init__(f"HTTP {response.status_code}")
        self.response = response


def patiently[Answer](request: Callable[[], Answer]) -> Answer:
    """Tries again while the server is busy. The hub's client would wait for as long as it is told, even for hours."""
    waited = 0.0
    for pause in PAUSES:
        try:
            return _once(request)
        except Busy as busy:
            seconds = max(pause, _asked_to_wait(busy.response.headers.get("Retry-After", "")))
            if (waited := waited + seconds) > MOST_WAITING_SECONDS:
                raise HarnessError(f"it is busy ({busy}), and asks us to wait for {seconds:.0f} s") from busy
            time.sleep(seconds)
    return _once(request)


def status_of(error: Exception) -> int | None:
    return getattr(getattr(error, "response", None), "status_code", None)


def is_refusal(error: Any) -> bool:
    """Whether the hub itself says that there is no such model for the public. To a private one it answers 401."""
    import huggingface_hub as hub

    if isinstance(error, hub.errors.HFValidationError | hub.errors.DisabledRepoError):
        return True
    status = status_of(error)
    if status not in (401, 403, 404):
        return False
    headers = error.response.headers
    return headers.get("X-Error-Code") in REFUSAL_CODES or (status != 403 and any(map(headers.get, HUB_HEADERS)))


def describe(error: Exception) -> str:
    """Without the client's advice about tokens, which are never sent."""
    if status := status_of(error):
        return f"it, or a proxy or mirror on the way, answers HTTP {status}"
    return f"{error.__cause__ if isinstance(error, FileNotFoundError) and error.__cause__ else error!s:.300}"


def _once[Answer](request: Callable[[], Answer]) -> Answer:
    import huggingface_hub as hub

    hooks = hub.get_session().event_hooks
    hooks["request"].append(_cap_timeouts)
    hooks["response"].append(_raise_if_busy)
    try:
        return request()
    finally:
        hooks["request"].remove(_cap_timeouts)
        hooks["response"].remove(_raise_if_busy)


def _cap_timeouts(request: Any) -> None:
    """People set HF_HUB_ETAG_TIMEOUT to a huge number to mean never, and the HTTP library overflows on it."""
    timeouts = request.extensions.get("timeout", {})
    timeouts |= {name: min(seconds, LONGEST_TIMEOUT) for name, seconds in timeouts.items() if seconds}


def _raise_if_busy(response: Any) -> None:
    if response.status_code in (408, 429) or response.status_code >= 500:
        raise Busy(response)


def _asked_to_wait(header: str) -> float:
    """Retry-After holds seconds or a date."""
    with suppress(ValueError):
        return float(header) if header.isdecimal() else parsedate_to_datetime(header).timestamp() - time.time()
    return 0
