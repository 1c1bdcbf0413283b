"""One line of what `check` says."""

from dataclasses import dataclass
from typing import Literal

from ..scoring.advice import advise
from .trial import Run, Trial

LOG_LINES = 12
Level = Literal["ok", "note", "warning", "loses"]


@dataclass(frozen=True)
class Finding:
    level: Level
    text: str
    remedy: str = ""
    log: str = ""


def ending(trial: Trial, run: Run, when: str = "", at_worst: Level = "loses") -> Finding:
    result, count = run.result, len(run.chosen)
    if result.verdict == "ok":
        return Finding("ok", f"it delivered all {count} {'images' if trial.track.is_attack else 'labels'}")
    return Finding(
        at_worst if len(result.sources) < count else "warning",
        f"{result.verdict}{when}: {result.detail}",
        advise(trial.player, result.verdict, result.detail, run.log),
        "\n".join(run.log.splitlines()[-LOG_LINES:]),
    )
