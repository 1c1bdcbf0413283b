"""What to do about a failure, by its cause. `check`, `logs`, `run` and the report all take their advice from here."""

import json
import re
from collections.abc import Callable, Sequence

from ..common.files import some_of
from ..store import Blobs, Play, Player, Verdict
from .causes import ANY_IMAGE, BY_DETAIL, BY_ERROR, BY_WORKERS_ERROR, OWN_IMAGE, UNLISTED_IMAGE, WITHHELD
from .matches import Matches
from .verdicts import statuses, worst_of

TRACEBACK = "Traceback (most recent call last)"
LAST_LINES, MOST_LETTERS = 8, 1000
LISTED_CAUSES = 5


def advise(player: Player, verdict: Verdict, detail: str = "", log: str = "") -> str:
    """For this entry, which ended so."""
    if verdict not in ("crashed", "bad_output"):
        return _first(BY_DETAIL[verdict], detail)
    advice = _first(BY_WORKERS_ERROR, log) or _first(BY_ERROR, _last_error(log)) or _first(BY_DETAIL[verdict], detail)
    if verdict == "crashed" and (unlisted := re.search(r"arena\.toml does not list ([^\s;]+)", player.detail)):
        return f"{UNLISTED_IMAGE.format(unlisted[1])} {advice}"
    is_about_libraries = "requirements.txt" in advice
    return f"{advice} {OWN_IMAGE if player.image else ANY_IMAGE}" if is_about_libraries else advice


def advise_entry(
    player: Player, plays: Sequence[Play], blobs: Blobs, may_read: Callable[[Play], bool] = lambda play: True
) -> str:
    """About its worst job. Of one that the reader may not read, nothing but the verdict is used."""
    if player.verdict:
        return advise(player, player.verdict, player.detail)
    failed = [play for play in plays if play.result.verdict != "ok"]
    if readable := list(filter(may_read, failed)):
        result = worst_of(readable).result
        return advise(player, result.verdict, result.detail, blobs.read_log(result.log) if result.log else "")
    if not failed:
        return ""
    verdict = worst_of(failed).result.verdict
    return WITHHELD if verdict in ("crashed", "bad_output") else advise(player, verdict)


def our_faults(matches: Matches) -> str:
    """For the organiser: why some entries could not be played, and how to finish the round all the same."""
    stuck = [status for status in statuses(matches) if status.verdict == "harness_error"]
    if not stuck:
        return ""
    by_cause: dict[str, list[str]] = {}
    for status in stuck:
        by_cause.setdefault(status.detail, []).append(status.entry)
    causes = list(by_cause)[:LISTED_CAUSES]
    excluded = [*matches.record.settings.get("exclude", ()), *(status.entry for status in stuck)]
    return "\n".join(
        [
            "Some jobs did not run, through no fault of their entries:",
            *(f"  {some_of(by_cause[cause])}: {cause}" for cause in causes),
            *dict.fromkeys(_first(BY_DETAIL["harness_error"], cause) for cause in causes),
            "To finish the round without those entries, set this at the top of arena.toml, and run again:",
            f"  exclude = {json.dumps(excluded, ensure_ascii=False)}",
        ]
    )


def _last_error(log: str) -> str:
    """The message of the last exception, or else the last lines. Warnings before it would mislead."""
    _, found, tail = log.rpartition(TRACEBACK)
    lines = [line[:MOST_LETTERS] for line in tail.splitlines() if line[:1].strip()]
    return "\n".join(lines[:LAST_LINES] if found else lines[-LAST_LINES:])


def _first(table: dict[str, str], text: str) -> str:
    for pattern, advice in table.items():
        if match := re.search(pattern, text):
            return advice.format(*filter(None, match.groups()))
    return ""
